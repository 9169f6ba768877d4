"""Seeded damage to what users hand us: the outcome is a result or a TextimateError, and nothing else."""

import json
import random
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import textimate as tx

pytestmark = pytest.mark.filterwarnings("ignore::textimate.TextimateWarning")

PIECES = [
    *"aZé1 \t\n\r\x00\x1e.,;:'\"-_*?#@%&<>|[]{}()\\/=^$!’…\u0301\u200d\ufe0f\ufeff\u2029\ufdd0ᛝİ我ก😀🏽🇺",
    *["not", "good", "www.", "http://", "<br>", '<a b="', "&amp;", "&#0;", "&#xD800;", "1e999", "-0", "\n\n"],
]
LEXICONS = {
    "liwc.dic": "%\n1\tmoney\n2\tmood\n%\ntax*\t1\nnot good\t1\t2\n",
    "words.txt": "; a comment\ntax*\nnot good\n:)\n",
    "afinn.txt": "good\t3\nbad\t-3\nnot good\t-2\n",
    "long.csv": "word,category,weight,keep\ntax*,money,1.5,yes\ngood,mood,2,yes\nbad,mood,-2,no\n",
    "wide.csv": "money,mood,place\ntax,good,town\nloan,,\n",
    "tree.yaml": "money:\n  - tax*\n  - loan\nmood: {good: 3, bad: -3}\n",
    "tree.json": '{"money": ["tax*", "loan"], "mood": {"good": 3, "bad": -3}}',
}
TEXTS = ["Taxes are not good :)", None, "我 good loan", "?!"]


def noise(chance, most):
    return "".join(chance.choices(PIECES, k=chance.randint(0, most)))


def damaged(chance, content):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content) + 1)
        added = chance.choice([noise(chance, 2).encode(), noise(chance, 2).encode(), chance.randbytes(1)])
        content = content[:at] + added + content[at + chance.choice([0, 0, 1, 4, 12]) :]
    return content


@pytest.mark.parametrize(
    "options",
    [{}, {"rule": "whitespace"}, {"lower": False, "punctuation": True}, {"stop_words": True, "stem": True}],
    ids=str,
)
def test_any_string_gives_one_row_of_tokens_without_spaces(options):
    chance = random.Random(0)
    texts = [noise(chance, 25) for _ in range(4000)]
    tokens = tx.tokenize(texts, **options)
    assert len(tokens) == len(texts) and tokens.offsets[-1] == len(tokens.ids)
    assert all(word and word.split() == [word] for word in tokens.vocabulary)


@pytest.mark.parametrize("unit", ["a.", "1,", "www.", '<a b="', "&amp;", "\u0301", "😀\u200d", "#_", "我去"])
def test_a_long_run_that_never_ends_its_pattern_is_cut_in_one_pass(unit):
    text = unit * 100_000  # A pass for each position would never finish.
    assert len(tx.tokenize([text])) == tx.split({"t": [text]}, text="t").height == 1


def test_any_string_is_scored_or_null():
    chance = random.Random(1)
    texts = [noise(chance, 25) for _ in range(2000)]
    entries = {"noise": [noise(chance, 3) for _ in range(300)]}
    for measure in (tx.Sentiment(), tx.Statistics(), tx.Dictionary(entries, negation="flip")):
        scores = measure.transform(texts)
        assert scores.height == len(texts)
        assert all(np.isfinite(series.drop_nulls().to_numpy()).all() for series in scores)


@pytest.mark.parametrize("name", LEXICONS)
def test_a_damaged_dictionary_file_scores_or_is_refused(tmp_path, name):
    chance, file, loaded = random.Random(name), tmp_path / name, 0
    for _ in range(20):
        file.write_bytes(damaged(chance, LEXICONS[name].encode()))
        with suppress(tx.TextimateError):
            assert tx.Dictionary.from_file(file).transform(TEXTS).height == len(TEXTS)
            loaded += 1
    assert loaded


@pytest.fixture
def saved(tmp_path):
    measure = tx.Dictionary({"money": {"tax*": 2}}, score="tfidf", tokenizer=tx.Tokenizer(stop_words={"are"}))
    measure.fit(TEXTS).save(tmp_path / "measure.tx")
    return tmp_path / "measure.tx"


def test_damaged_bytes_never_load_as_another_measure(saved):
    chance, content, fingerprint = random.Random(2), saved.read_bytes(), tx.load(saved).fingerprint
    for _ in range(500):
        saved.write_bytes(damaged(chance, content))
        with suppress(tx.TextimateError):
            assert tx.load(saved).fingerprint == fingerprint


def test_a_saved_document_with_any_value_in_any_place_loads_or_is_refused(saved):
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def variants(node):
        yield from (None, -1, "os.system", [], {}, {"kind": "array", "number": 9})
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            for value in variants(node[key]):
                (copy := node.copy())[key] = value
                yield copy

    outcomes = set()
    for document in variants(json.loads(members["measure.json"])):
        with zipfile.ZipFile(saved, "w") as archive:
            for name, content in (members | {"measure.json": json.dumps(document)}).items():
                archive.writestr(name, content)
        try:
            outcomes.add(type(tx.load(saved)))
        except tx.TextimateError:
            outcomes.add(None)
    assert outcomes == {tx.Dictionary, None}
