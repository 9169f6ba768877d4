import textimate as tx


def example_lda(texts):
    yield {"estimator": tx.LDA(2)}


def example_lda_gibbs(texts):
    yield {"estimator": tx.LDA(2, method="gibbs", iterations=50, seed_words={"money": ["rent"]})}


def example_lda_minibatch(texts):
    yield {"estimator": tx.LDA(2, method="minibatch")}


def example_stm(texts):
    data = {"side": ["a", "b", "b"] * len(texts), "day": range(3 * len(texts))}
    data = {name: list(values)[: len(texts)] for name, values in data.items()}
    yield {
        "estimator": tx.STM(3, prevalence="~ side + bs(day, 4)", content="side", iterations=8),
        "fit": {"data": data},
    }


def example_supervised_lda(texts):
    yield {"estimator": tx.SupervisedLDA(2), "y": [row % 2 + row % 3 / 4 for row in range(len(texts))]}


def example_sentence_lda(texts):
    yield {"estimator": tx.SentenceLDA(2, sticky=True)}
