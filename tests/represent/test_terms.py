import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer

import textimate as tx

REVIEWS = [
    "phone battery life short dies fast charging slow",
    "great camera photos sharp screen bright",
    "battery drains quickly charging takes forever",
    "excellent screen camera takes beautiful sharp photos",
]


def in_order(terms, matrix, features):
    return matrix.toarray()[:, [terms.vocabulary_.index(feature) for feature in features]]


@pytest.mark.parametrize(
    ("case", "settings", "log_base"),
    [
        ("counts", {}, math.e),
        ("tfidf_default", {"weighting": "tfidf"}, 10),
        ("tfidf_prop_ln", {"weighting": "tfidf", "tf": "proportion"}, math.e),
    ],
)
def test_weights_equal_quantedas(reference, case, settings, log_base):
    expected, terms = reference("quanteda.out")["cases"][case], tx.Terms(**settings)
    matrix = in_order(terms, terms.fit_transform(reference("tfidf_docs")), expected["features"])
    np.testing.assert_allclose(matrix / math.log(log_base), expected["matrix"], atol=1e-12)


def test_tfidf_equals_tidytexts(reference):
    terms = tx.Terms(weighting="tfidf", tf="proportion")
    matrix = terms.fit_transform(reference("tfidf_docs"))
    for row in reference("tidytext.out")["cases"]["tf_idf"]["rows"]:
        column = terms.vocabulary_.index(row["word"])
        assert (matrix[row["doc"] - 1, column], terms.idf_[column]) == pytest.approx(
            (row["tf_idf"], row["idf"])
        )


def test_a_term_in_one_of_four_texts_of_14_tokens_weighs_0_099():
    texts = ["Prices in the U.K. rose by 2.5% in Q3 2024. Wages rose by 1%.", "b", "c", "d"]
    terms = tx.Terms(
        weighting="tfidf", tf="proportion", tokenizer=tx.Tokenizer(rule="whitespace", lower=False)
    )
    assert terms.fit_transform(texts)[0, terms.vocabulary_.index("2.5%")] == pytest.approx(0.09902103)


def test_log_binary_and_normalised_weights():
    def first_row(**settings):
        return tx.Terms(**settings).fit_transform(["a a a b", "c"]).toarray()[0, :2]

    np.testing.assert_allclose(first_row(tf="log"), [1 + math.log(3), 1])
    np.testing.assert_allclose(first_row(tf="log1p"), [math.log(4), math.log(2)])
    np.testing.assert_allclose(first_row(weighting="binary"), [1, 1])
    np.testing.assert_allclose(first_row(normalize=True), np.array([3, 1]) / math.sqrt(10))


def test_idf_freezes_at_fit_and_leaves_missing_texts_out():
    terms = tx.Terms(weighting="tfidf").fit(["tax cut", None, "tax hike"])
    assert dict(zip(terms.vocabulary_, terms.idf_.round(4), strict=True)) == {
        "cut": 0.6931,
        "hike": 0.6931,
        "tax": 0,
    }
    for batch in (["cut tariff"], ["cut tariff", "cut cut", "tariff"]):
        np.testing.assert_allclose(terms.transform(batch).toarray()[0], [math.log(2), 0, 0])


def test_ngrams_stop_at_the_end_of_a_sentence_and_of_a_text():
    assert tx.Terms((2, 2)).fit(["a b, c. d e", "f g"]).vocabulary_ == ["a b", "b c", "d e", "f g"]


@given(
    st.lists(st.lists(st.sampled_from("abcdef"), max_size=12).map(" ".join), max_size=6), st.integers(1, 3)
)
def test_counts_equal_scikit_learns(texts, longest):
    texts = ["a b c", *texts]
    terms, peer = tx.Terms(longest), CountVectorizer(token_pattern=r"\w", ngram_range=(1, longest))
    matrix, expected = terms.fit_transform(texts), peer.fit_transform(texts).toarray()
    assert matrix.shape == expected.shape
    assert (in_order(terms, matrix, peer.get_feature_names_out()) == expected).all()
    assert (terms.transform(texts) != matrix).nnz == 0


def test_the_table_of_pairs_grows_without_losing_any():
    words = [f"w{number}" for number in np.random.default_rng(0).integers(90, size=5000)]
    found = dict(tx.Terms((2, 2)).fit([" ".join(words)]).frequencies()["term", "count"].rows())
    assert found == Counter(f"{words[place]} {words[place + 1]}" for place in range(4999))


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({"min_texts": 2}, "ab"),
        ({"max_share": 0.7}, "bcd"),
        ({"min_count": 3}, "ac"),
        ({"max_terms": 1}, "c"),
    ],
)
def test_pruning(settings, kept):
    terms = tx.Terms(**settings).fit(["a b c c c c", "a b", "a d"])
    assert terms.vocabulary_ == list(kept) and terms.n_pruned_ == 4 - len(kept)


def test_fitting_in_batches_learns_the_same():
    texts = tx.example()["answer"]
    whole, batched = (tx.Terms(2, "tfidf", min_texts=3) for _ in range(2))
    assert (
        batched.fit_batches(texts[n : n + 100] for n in range(0, 1200, 100)).fingerprint
        == whole.fit(texts).fingerprint
    )


@pytest.mark.parametrize(
    ("terms", "texts", "message"),
    [
        (tx.Terms(), [None, "!!"], "no words"),
        (tx.Terms(min_texts=5), ["a"], "Pruning left no terms"),
        (tx.Terms(weighting="tf-idf"), ["a"], 'Did you mean "tfidf"'),
        (tx.Terms(min_texts=0.01), ["a"], "a number of texts"),
        (tx.Terms(0), ["a"], "ngrams must be"),
    ],
)
def test_bad_input_is_named(terms, texts, message):
    with pytest.raises(tx.TextimateError, match=message):
        terms.fit(texts)


def test_cosines_and_neighbours_of_four_reviews():
    matrix = tx.Terms(weighting="tfidf").fit_transform(REVIEWS)
    table = tx.cosine(matrix).round(2)
    assert (table[0, 2], table[1, 3], table[2, 3], table[0, 1]) == (0.10, 0.32, 0.07, 0)
    for form in (matrix, matrix.toarray()):
        assert tx.neighbours(form, k=1)["neighbour"].to_list() == [2, 3, 0, 1]


def test_a_missing_text_has_no_neighbours_and_is_no_neighbour():
    vectors = np.array([[1.0, 0], [np.nan, np.nan], [1, 1]])
    assert tx.neighbours(vectors, k=5)["row", "neighbour"].rows() == [(0, 2), (2, 0)]
    assert np.isnan(tx.cosine(vectors)[1]).all()
    with pytest.raises(tx.TextimateError, match="over the limit"):
        tx.cosine(np.ones((20_001, 1)))


def test_lsa_equals_scikit_learns_decomposition():
    texts = tx.example()["answer"].drop_nulls()
    lsa = tx.LSA(5).fit(texts)
    expected = TruncatedSVD(5, algorithm="arpack", random_state=0).fit_transform(lsa.terms_.transform(texts))
    np.testing.assert_allclose(np.abs(lsa.transform(texts)), np.abs(expected), atol=1e-4)
    with pytest.raises(tx.TextimateError, match="at most 3 dimensions"):
        tx.LSA(10).fit(REVIEWS)


def test_keyness_statistics():
    table = tx.keyness(["tax " * 30 + "job " * 70, "tax " * 20 + "job " * 180], ["left", "right"]).table
    row = table.row(0, named=True)
    assert (row["group"], row["term"], row["percent_diff"]) == ("left", "tax", pytest.approx(200))
    ratio, p_value = chi2_contingency([[30, 70], [20, 180]], False, "log-likelihood")[:2]
    assert (row["log_likelihood"], row["p_value"]) == pytest.approx((ratio, p_value))
    tax, job = 500 / 6, 500 * 5 / 6
    difference = math.log((30 + tax) / (70 + job)) - math.log((20 + tax) / (180 + job))
    assert row["log_odds"] == pytest.approx(difference / math.sqrt(1 / (30 + tax) + 1 / (20 + tax)))


def test_cosine_takes_one_vector_and_refuses_texts():
    assert tx.cosine([3, 4], [[3, 4], [4, -3]])[0].tolist() == pytest.approx([1, 0])
    with pytest.raises(tx.TextimateError, match="matrix of numbers"):
        tx.cosine(["tax cut", "tax hike"])
