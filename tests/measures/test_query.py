import random

import pytest

import textimate as tx

TEXTS = [
    "The economy faces policy uncertainty.",
    "Uncertain economic policy",
    "Policy " + "word " * 10 + "uncertain economy",
    "Interest rates",
    None,
]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("econom* AND policy NEAR uncertain*", [1, 1, 0, 0]),
        ("policy NEAR/11 uncertain*", [1, 1, 1, 0]),
        ("policy NEAR/1 (uncertain* OR rates)", [1, 0, 0, 0]),
        ("interest rate* OR economy AND faces", [1, 0, 0, 1]),
        ("policy NOT (economy OR rates)", [0, 1, 0, 0]),
        ("NOT “economic policy”", [1, 0, 1, 1]),
        ("economy NEAR interest", [0, 0, 0, 0]),
        ("policy NEAR policy", [0, 0, 0, 0]),
    ],
)
def test_operators(query, expected):
    assert tx.Query(query).transform(TEXTS)["match"].to_list() == [*expected, None]


def test_near_matches_a_plain_loop():
    chance = random.Random(0)
    texts = [chance.choices("abcdefg", k=chance.randint(1, 12)) for _ in range(300)]
    expected = [
        int(any(x == "a" and y == "b" and abs(i - j) <= 2 for i, x in enumerate(t) for j, y in enumerate(t)))
        for t in texts
    ]
    assert (
        tx.Query("a NEAR/2 b").transform([", ".join(text) for text in texts])["match"].to_list() == expected
    )


@pytest.mark.parametrize(
    "query", ["", "a AND", "(a OR b", "a) OR b", "a and b", 'a "b', "a NEAR (b AND c)", "a (b)", "(" * 5000]
)
def test_a_malformed_query_is_refused(query):
    with pytest.raises(tx.TextimateError, match="Cannot read the query"):
        tx.Query(query).transform(["a b"])


@pytest.mark.parametrize(
    "query", ["tax & cut", "tax|levy", "tax -cut", "tax, levy", "tax w/5 cut", "'tax cut'", ["tax"], {}]
)
def test_the_syntax_of_other_search_tools_is_refused_rather_than_matching_nothing(query):
    with pytest.raises(tx.TextimateError, match=r"AND, OR, NOT|one query"):
        tx.Query(query).transform(["tax cut"])
    assert tx.Query('"tax & cut" OR 1,000').transform(["tax & cut", "1,000"])["match"].to_list() == [1, 1]
