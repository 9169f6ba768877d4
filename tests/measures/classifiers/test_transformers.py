import zipfile

import numpy as np
import polars as pl
import pytest
import torch
import transformers

import textimate as tx

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

WORDS = ["a", "refund", "thanks", "this", "text", "is", "about", ".", "calm", "urgent"]
WORDS += [f"w{number}" for number in range(20)]
random = np.random.default_rng(0)
Y = random.integers(2, size=96)
TEXTS = [" ".join([*random.choice(WORDS[10:], 3), ["thanks", "refund"][yes]]) for yes in Y]
LABELS = np.array(["calm", "urgent"])[Y]


def tiny_model(folder, labels=None):
    vocabulary = {word: n for n, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary), max_position_embeddings=34, initializer_range=0.3, **sizes
    )
    config.id2label = dict(enumerate(labels or "ab"))
    config.label2id = {label: number for number, label in config.id2label.items()}
    torch.manual_seed(0)
    (transformers.BertForSequenceClassification if labels else transformers.BertModel)(
        config
    ).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def tuning(tmp_path_factory):
    return {"model": tiny_model(tmp_path_factory.mktemp("encoder")), "epochs": 8, "rate": 0.02, "rank": 4}


@pytest.fixture(scope="module")
def tuned(tuning):
    return tx.Classifier("transformer", tuning, folds=2).fit(TEXTS, LABELS)


def test_fine_tuning_learns_and_saves_as_arrays(tuned, tmp_path):
    assert (tuned.decide(tuned.held_out(TEXTS)) == LABELS).mean() > 0.9
    tuned.save(tmp_path / "tuned.tx")
    assert {name.split(".")[-1] for name in zipfile.ZipFile(tmp_path / "tuned.tx").namelist()} == {
        "json",
        "npy",
    }
    alone = pl.concat([tx.load(tmp_path / "tuned.tx").transform([text]) for text in ("w1", None, TEXTS[0])])
    np.testing.assert_allclose(alone, tuned.transform(["w1", None, TEXTS[0]]), atol=1e-5)


def test_the_end_of_a_long_text_counts(tuned):
    calm, urgent = tuned.transform(["w1 " * 40 + word * 20 for word in ("thanks ", "refund ")])["urgent"]
    assert urgent > calm + 0.1


def test_a_label_does_not_reach_its_own_held_out_score(tuned, tuning):
    other = tx.Classifier("transformer", tuning, folds=2).fit(TEXTS, [["urgent", "calm"][Y[0]], *LABELS[1:]])
    before, after = (each.held_out(TEXTS)["calm"] for each in (tuned, other))
    assert before[0] == pytest.approx(after[0], abs=1e-6) and (before - after).abs().max() > 1e-4


def test_scales_and_codes_with_blanks_can_be_tuned(tuning):
    classifier = tx.Classifier("transformer", tuning, folds=1)
    assert (
        np.abs(classifier.fit(TEXTS, 500.5 + 10 * Y).predict(TEXTS).to_numpy() - 500.5 - 10 * Y).mean() < 2.5
    )
    codes = {"yes": Y, "no": [None if row % 3 else 1 - int(yes) for row, yes in enumerate(Y)]}
    assert (classifier.fit(TEXTS, codes).predict(TEXTS)["no"] == 1 - Y).mean() > 0.85


def test_zero_shot_matches_the_transformers_pipeline(tmp_path):
    model = tiny_model(tmp_path, ["contradiction", "neutral", "entailment"])
    peer = transformers.pipeline("zero-shot-classification", model)
    for labels, multiple in ((LABELS[:8], False), ({"calm": 1 - Y[:8], "urgent": Y[:8]}, True)):
        found = tx.Classifier("zero_shot", {"model": model}).fit(TEXTS[:8], labels).transform(TEXTS[:3])
        answers = peer(
            TEXTS[:3], ["calm", "urgent"], hypothesis_template="This text is about {}.", multi_label=multiple
        )
        expected = [each["scores"][each["labels"].index("urgent")] for each in answers]
        np.testing.assert_allclose(found["urgent"], expected, atol=1e-5)


def test_a_pretrained_classifier_is_read_by_its_label_names(tmp_path):
    model = tiny_model(tmp_path, ["LOUD", "Calm"])
    settings = {"model": model, "columns": {"urgent": "LOUD"}}
    found = tx.Classifier("pretrained", settings).fit(TEXTS[:8], {"urgent": Y[:8]}).transform(TEXTS[:3])
    answers = transformers.pipeline("text-classification", model, top_k=None)(TEXTS[:3])
    expected = [next(each["score"] for each in row if each["label"] == "LOUD") for row in answers]
    np.testing.assert_allclose(found["urgent"], expected, atol=1e-5)
    with pytest.raises(tx.TextimateError, match="gives LOUD, Calm"):
        tx.Classifier("pretrained", {"model": model}).fit(TEXTS, Y)
    with pytest.raises(tx.TextimateError, match="no entailment model"):
        tx.Classifier("zero_shot", {"model": model}).fit(TEXTS, LABELS)


def test_a_model_without_a_trained_head_is_refused(tuning):
    with pytest.raises(tx.TextimateError, match="random"):
        tx.Classifier("pretrained", {"model": tuning["model"]}).fit(TEXTS, LABELS)


def test_a_comparison_tunes_on_fewer_folds(tuning):
    data = {"text": TEXTS, "label": LABELS}
    found = tx.compare(
        data, text="text", labels="label", methods=tx.Classifier("transformer", tuning | {"epochs": 5})
    )
    assert found.table["estimate"][0] > 0.8 and found.best.folds == 3
    assert "3 folds for fine-tuning" in found.describe()
