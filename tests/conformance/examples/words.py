import textimate as tx

ENTRIES = {"money": ["rent", "wage*", "loan cost"], "mood": {"great": 2, "terrible": -3}}


def example_terms(texts):
    yield {"estimator": tx.Terms()}


def example_weighted_bigrams(texts):
    tokenizer = tx.Tokenizer(stop_words=True, stem=True, phrases=["bank loan"])
    yield {"estimator": tx.Terms(2, "tfidf", tf="proportion", min_texts=2, tokenizer=tokenizer)}


def example_lsa(texts):
    yield {"estimator": tx.LSA(4)}


def example_dictionary(texts):
    yield {"estimator": tx.Dictionary(ENTRIES, negation="flip")}


def example_tfidf_dictionary(texts):
    yield {"estimator": tx.Dictionary(ENTRIES, score="tfidf")}


def example_sentiment(texts):
    yield {"estimator": tx.Sentiment()}


def example_statistics(texts):
    yield {"estimator": tx.Statistics()}
