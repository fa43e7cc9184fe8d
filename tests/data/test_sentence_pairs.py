import re

import pandas as pd
import pytest
import torch

from coinbet.data.sentence_pairs import SentencePairs
from coinbet.errors import UserError
from tests import samples

# Each word says where it stands: document, sentence, place.
DOCUMENTS = [
    [" ".join(f"D{d}s{s}w{w}" for w in range(3 + (d + s) % 9)) for s in range(2 + d % 11)]
    for d in range(60)
]
PAD, CLS, SEP, MASK = range(4)


def prepared(path, seed=0, **changes):
    arguments = {"seq_len": 43, "tokenizer": "words", "vocab_size": 9000, "batch_size": 600}
    data = SentencePairs(path=str(path), **{**arguments, **changes})
    data.plan(seed, processes=1)
    return data


def first_batch(data, step=0):
    return data.batch(next(data.training_passes(range(step, step + 1), rank=0)))


def uncorrupted(batch):
    shown = batch["input_ids"].gather(1, batch["masked_positions"])
    labels = torch.where(batch["masked_labels"] >= 0, batch["masked_labels"], shown)
    return batch["input_ids"].scatter(1, batch["masked_positions"], labels)


@pytest.fixture
def file(tmp_path):
    return samples.write_documents(tmp_path / "documents.txt", DOCUMENTS)


def test_pairs_are_real_text_and_labelled_as_transformers_expects(file):
    data = prepared(file)
    batch, text = first_batch(data), " ".join(" ".join(document) for document in DOCUMENTS)
    for ids, types, label in zip(
        uncorrupted(batch), batch["token_type_ids"], batch["next_sentence_label"], strict=True
    ):
        row = " ".join(data.description.vocabulary.id_to_token(int(token)) for token in ids)
        a, b = re.fullmatch(r"\[CLS] (.+) \[SEP] (.+) \[SEP]( \[PAD])*", row).groups()[:2]
        [a_from], [b_from] = (set(re.findall(r"D\d+", segment)) for segment in (a, b))
        assert a in text and b in text and b.split()[0].endswith("w0")
        assert a_from != b_from if label else f"{a} {b}" in text and a_from == b_from
        assert types.sum() == len(b.split()) + 1
    assert batch["next_sentence_label"].float().mean() == pytest.approx(0.5, abs=0.06)
    assert (batch["attention_mask"] == (uncorrupted(batch) != PAD)).all()


def test_fifteen_percent_are_chosen_and_go_eighty_ten_ten(file):
    batch = first_batch(prepared(file))
    labels = batch["masked_labels"]
    shown, chosen = (
        batch["input_ids"].gather(1, batch["masked_positions"])[labels >= 0],
        labels[labels >= 0],
    )
    assert len(chosen) / (uncorrupted(batch) > MASK).sum() == pytest.approx(0.15, abs=0.005)
    assert (chosen > MASK).all()
    assert (shown == MASK).float().mean() == pytest.approx(0.8, abs=0.025)
    assert (shown == chosen).float().mean() == pytest.approx(0.1, abs=0.02)


def test_masks_are_fresh_each_epoch_and_fixed_for_validation(file):
    data = prepared(file)
    selection = next(data.training_passes(range(1), rank=0))
    positions = data.batch(selection)["masked_positions"]
    twice = [positions[selection.indices == index] for index in range(100)]
    twice = [masks for masks in twice if len(masks) > 1]
    assert len(twice) > 30 and not any(masks[0].equal(masks[1]) for masks in twice)

    def validation(data):
        return torch.cat([b["input_ids"] for b in data.evaluation_loader("validation", 0, None)])

    assert validation(data).equal(validation(prepared(file, seed=3, batch_size=2)))


def test_untidy_documents_and_table_rows_give_the_same_pairs(tmp_path):
    documents = samples.documents()
    clean = samples.write_documents(tmp_path / "clean.txt", documents)
    untidy = "\r\n" + "\r\n \r\n\r\n".join("\r\n".join(document) for document in documents)
    (tmp_path / "untidy.txt").write_text(untidy, encoding="utf-8-sig", newline="")
    pd.DataFrame({"text": map(" ".join, documents)}).to_parquet(tmp_path / "rows.parquet")
    files = (clean, tmp_path / "untidy.txt", tmp_path / "rows.parquet")
    assert len({prepared(file).description.fingerprint for file in files}) == 1


def test_marks_in_the_text_stay_text(tmp_path):
    documents = [[f"{line} [SEP] [MASK]" for line in lines] for lines in samples.documents()]
    data = prepared(
        samples.write_documents(tmp_path / "marks.txt", documents), tokenizer="subwords"
    )
    assert data.tokens("train").min() > MASK


def test_text_without_documents_is_refused(tmp_path):
    file = samples.write_documents(tmp_path / "one.txt", [samples.lines()])
    with pytest.raises(UserError, match=r"one\.txt.*blank lines"):
        prepared(file)
