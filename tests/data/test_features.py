"""The data of the logistic experiments: bags of words, and grey pixels."""

import numpy as np
import pyarrow.parquet
import pytest
import torch
from PIL import Image
from sklearn.feature_extraction.text import CountVectorizer

from coinbet.data import vocabulary
from coinbet.data.bags_of_words import BagsOfWords
from coinbet.data.draws import Selection, mix
from coinbet.data.grey_pixels import GreyPixels
from coinbet.errors import UserError
from tests import samples


def bags(path, **changes):
    arguments = {"tokenizer": "terms", "vocab_size": 50, "lowercase": True, "batch_size": 64}
    data = BagsOfWords(str(path), **{**arguments, **changes})
    data.plan(seed=0, processes=1)
    return data


def evaluated(data, split):
    return data.on_after_batch_transfer(next(iter(data.evaluation_loader(split, 0, None))), 0)


def write(file, texts, labels):
    pyarrow.parquet.write_table(pyarrow.table({"text": texts, "label": labels}), file)
    return file


def test_bags_are_scikit_learn_s_and_keep_their_labels(tmp_path):
    samples.reviews(100).to_parquet(tmp_path / "train.parquet")
    test = samples.reviews(20, seed=1)
    test.loc[[0, 7, 19], "text"] = ["", None, " "]
    test.to_json(tmp_path / "test.jsonl", orient="records", lines=True)
    data = bags(tmp_path, dropout=0.5)
    counter = CountVectorizer(vocabulary=data.description.vocabulary.get_vocab(), binary=True)
    batch, names = evaluated(data, "test"), data.description.model_arguments["class_names"]
    assert batch["features"].tolist() == counter.transform(test.text.fillna("")).toarray().tolist()
    assert [names[label] for label in batch["labels"]] == test.label.tolist()
    assert data.description.sizes == {"train": 95, "validation": 5, "test": 20}


def test_terms_are_words_without_punctuation_or_tags(tmp_path):
    text = "Don't go!<br /><br />'Café-noir', (2 < 3 > 1)... GO"
    tokenizer = bags(write(tmp_path / "a.parquet", [text] * 4, [0, 1] * 2)).description.vocabulary
    assert " ".join(tokenizer.encode(text).tokens) == "don't go café noir 2 3 1 go"
    assert tokenizer.get_vocab_size() == 8


def test_a_table_sorted_by_label_gives_every_class_to_validation_and_vocabulary(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(vocabulary, "_SAMPLE_CHARACTERS", 200)
    labels = ["bad"] * 200 + ["good"] * 200
    data = bags(write(tmp_path / "sorted.parquet", labels, labels))
    assert data.description.vocabulary.get_vocab().keys() == {"<unk>", "bad", "good"}
    assert 0.25 <= evaluated(data, "validation")["labels"].float().mean() <= 0.75


def test_no_word_is_learned_from_held_out_texts(tmp_path):
    data = bags(write(tmp_path / "a.parquet", [f"w{i}" for i in range(40)], [0, 1] * 20))
    unknown = data.description.vocabulary.token_to_id("<unk>")
    assert evaluated(data, "validation")["features"][:, unknown].tolist() == [1, 1]
    assert not evaluated(data, "train")["features"][:, unknown].any()


def test_dropout_is_unbiased_independent_and_the_same_in_any_share(tmp_path):
    data = bags(write(tmp_path / "a.parquet", ["a b c d"] * 4, [0, 1] * 2), dropout=0.2)
    selection = Selection("train", np.zeros(4000, np.int64), mix(np.arange(4000)))
    features = data.batch(selection)["features"][:, 1:]
    assert features.unique().tolist() == [0, 1.25]
    assert (features.mean(0) - 1).abs().max() < 0.03
    assert (features.T.corrcoef() - torch.eye(4)).abs().max() < 0.06
    assert data.batch(selection.share(10, 30))["features"][:, 1:].equal(features[10:40])


@pytest.mark.parametrize(
    ("texts", "labels", "changes", "message"),
    [
        ("abcd", [0, 1, 0, 1], {"label_column": "stars"}, "data.label_column to one of: text"),
        ("abcd", [0, 1, 0, 1], {"column": "label"}, "'label' holds ., not text"),
        ("abcd", [0, 1, 0, 1], {"dropout": 1}, "data.dropout"),
        ("abcd", [1, 1, 1, 1], {}, "at least two classes"),
        ("abcd", ["x", "y", None, "x"], {}, "row 2 of train has no label"),
        ("abcd", ["x", "y", "", "x"], {}, "row 2 of train has no label"),
        ("abcd", [0, 1, float("nan"), 0], {}, "row 2 of train has no label"),
        ("abcd", [[0], [1], [0, 1], [1]], {}, "one class for each row"),
        ("", [], {}, "has no rows"),
        (".!? ", [0, 1, 0, 1], {}, "holds no words"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(tmp_path, texts, labels, changes, message):
    with pytest.raises(UserError, match=message):
        bags(write(tmp_path / "a.parquet", list(texts), labels), **changes)


def test_a_test_table_with_no_column_of_labels_is_left_alone(tmp_path):
    samples.reviews().to_parquet(tmp_path / "train.parquet")
    samples.reviews()[["text"]].to_parquet(tmp_path / "test.parquet")
    assert bags(tmp_path).description.sizes.keys() == {"train", "validation"}


def test_grey_pixels_are_the_image_s_own_levels(tmp_path):
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16)
    samples.write_class_folders(tmp_path / "train", each=1)
    (tmp_path / "val/red").mkdir(parents=True)
    Image.fromarray(levels).save(tmp_path / "val/red/0.png")
    data = GreyPixels(path=str(tmp_path), image_size=16, batch_size=2)
    arguments = data.plan(seed=0, processes=1).model_arguments
    batch = evaluated(data, "validation")
    assert arguments == {"num_features": 256, "class_names": ["blue", "green", "red"]}
    assert batch["features"].equal(torch.arange(256)[None] / 255)
    assert batch["labels"].tolist() == [2]
