import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_matrix

import textimate as tx
from textimate.measures.topics import quality

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

NEWS = ["said said goal goal match team"] * 10 + ["said said vote vote party law"] * 10


@pytest.fixture(scope="module")
def fitted(planted):
    corpus = planted()
    return corpus, tx.LDA(4).fit(corpus.counts)


def test_npmi_by_hand():
    counts = csr_matrix([[1, 2, 0, 0], [1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]])
    pairs = np.array([[0.5, 0.5, 0, 0], [0.5, 0, 0.5, 0], [0.5, 0, 0, 0.5]])
    together = np.log(0.5 / (0.75 * 0.5)) / -np.log(0.5)
    np.testing.assert_allclose(quality.coherence(pairs, counts, 2), [together, -1, 0])


def test_coherence_is_a_number_when_a_top_word_is_absent_from_the_texts():
    model = tx.LDA(2).fit(NEWS)
    for texts in (["goal match", "law"], ["nothing known"], []):
        assert np.isfinite(model.coherence(texts)).all()


def test_frex_and_lift_pass_over_the_word_that_all_topics_share():
    model = tx.LDA(2).fit([f"said said {text}" for text in NEWS])
    assert model.top_terms(1)["term"].to_list() == ["said", "said"]
    for by in ("frex", "lift"):
        assert "said" not in model.top_terms(2, by)["term"]


def test_perplexity_is_near_that_of_the_true_model_and_worse_with_too_few_topics(planted):
    corpus = planted(texts=700, words=100)
    train, test = corpus.counts[:500], corpus.counts[500:]
    truth = np.exp(-test.multiply(np.log(corpus.shares[500:] @ corpus.topics + 1e-300)).sum() / test.sum())
    found = tx.LDA(4).fit(train).perplexity(test)
    assert found == pytest.approx(truth, rel=0.08) and tx.LDA(2).fit(train).perplexity(test) > 1.15 * found


def test_tidy_tables_hold_the_matrices(fitted):
    corpus, model = fitted
    assert (
        model.term_table().filter(topic="topic_2", term="term_5")["probability"].item()
        == model.topic_terms_[1, 4]
    )
    share = model.share_table(corpus.counts).filter(row=7, topic="topic_3")["share"].item()
    assert share == model.transform(corpus.counts)["topic_3"][7]


def test_renaming_gives_a_copy_that_keeps_its_names_when_saved(fitted, tmp_path):
    corpus, model = fitted
    model.renamed({2: "Price", "topic_4": "Staff"}).save(tmp_path / "model.tx")
    assert tx.load(tmp_path / "model.tx").transform(corpus.counts).columns == [
        "topic_1",
        "Price",
        "topic_3",
        "Staff",
    ]
    assert model.names_[1] == "topic_2"
    for names, message in (({5: "x"}, "no topic"), ({1: "topic_2"}, "name of its own")):
        with pytest.raises(tx.TextimateError, match=message):
            model.renamed(names)


def test_sound_topics_have_no_flags_and_typical_texts_are_about_them(fitted):
    corpus, model = fitted
    summary = model.summary(corpus.counts)
    planted_as = dict(zip(model.names_, quality.matched(model.topic_terms_, corpus.topics)[0], strict=True))
    assert summary.table["flag"].null_count() == 4 and summary.typical.height == 20
    assert all(
        corpus.shares[row, planted_as[topic]] > 0.8 for topic, row in summary.typical["topic", "row"].rows()
    )


def test_junk_and_duplicate_topics_are_flagged(fitted):
    corpus, model = fitted
    junk, topics = model.renamed({}), model.topic_terms_
    boilerplate, scattered = np.zeros((2, 200))
    rare = np.argsort(corpus.counts.getnnz(axis=0) + 1000 * (corpus.counts.getnnz(axis=0) == 0))
    boilerplate[rare[:10]], scattered[rare[10:20]] = 0.1, 0.1
    junk.topic_terms_ = (
        np.vstack([topics, topics[0], topics.mean(axis=0), boilerplate, scattered, topics[1]]) + 1e-9
    )
    junk.names_, junk.alpha_ = [*"abcdefghi"], np.full(9, 0.1)
    junk.sizes_ = np.array([0.1, 0.2, 0.2, 0.2, 0.1, 0.1, 0.05, 0.049, 0.001])
    counts = np.vstack([corpus.counts.toarray(), np.tile(boilerplate > 0, (30, 1))])
    flags = junk.summary(counts).table["flag"].to_list()
    assert flags == [None] * 4 + ["duplicate of a", "background", "boilerplate", "incoherent", "tiny"]


def test_an_intrusion_sheet_hides_its_key_and_scores_its_readers(fitted):
    model = fitted[1]
    task = model.intrusion(sets=5)
    assert task.sheet.shape == (20, 8) and "topic" not in task.sheet.columns
    for question, topic, intruder in task.key.rows():
        top = set(model.top_terms().filter(topic=topic)["term"])
        assert set(task.sheet.row(question - 1)[1:-1]) - top == {intruder}
    right = task.sheet.with_columns(answer=task.key.sort("question")["intruder"].str.to_uppercase())
    wrong = right.with_columns(
        answer=pl.when(pl.col("word_1") == pl.col("answer").str.to_lowercase())
        .then("word_2")
        .otherwise("word_1")
    )
    table = task.score(right.cast({"question": pl.Float64})).table
    assert table["estimate"].to_list() == [1] * 4 and table["p_value"][0] == pytest.approx(6.0**-5)
    assert table["low"][0] == pytest.approx(0.025 ** (1 / 5)) and task.score(right, wrong).found == 0.5
    for sheet, message in (
        (task.sheet, "No question has"),
        (right.with_columns(answer=pl.lit("x")), "not one of"),
    ):
        with pytest.raises(tx.TextimateError, match=message):
            task.score(sheet)
