import gzip
import json
import multiprocessing
import os
import socket
import time

import numpy as np
import pandas as pd
import pyarrow
import pytest

from coinbet.data import text_source
from coinbet.data.cache import cached
from coinbet.data.location import datasets_library
from coinbet.data.token_windows import TokenWindows
from coinbet.errors import UserError
from tests import samples

LINES = samples.lines()


def prepared(path, seed=0, **changes):
    arguments = {"seq_len": 8, "tokenizer": "words", "vocab_size": 300, "batch_size": 4}
    data = TokenWindows(path=str(path), **{**arguments, **changes})
    data.plan(seed, processes=1)
    return data


def lines_of(data, split):
    words = [data.description.vocabulary.id_to_token(token) for token in data.tokens(split)]
    return [line.strip() for line in " ".join(words).split("<eos>")[1:-1]]


def json_lines(end="\n", key="text"):
    return "".join(json.dumps({key: line}, ensure_ascii=False) + end for line in LINES)


@pytest.fixture
def clean(tmp_path):
    file = tmp_path / "clean.txt"
    file.write_text("\n".join(LINES) + "\n")
    return file


UNTIDY = {
    "crlf.txt": "\r\n".join(LINES).encode(),
    "cr.txt": "\r".join(LINES).encode(),
    "mark.txt": "\n".join(LINES).encode("utf-8-sig"),
    "blanks.txt": ("\n\n" + "\n \t\n\n".join(LINES) + "\n\n").encode(),
    "spaces.txt": "\n".join(f" {line.replace(' ', '  ')}\t" for line in LINES).encode(),
    "UPPER.TXT": "\n".join(LINES).encode(),
    "a [b] *.txt": "\n".join(LINES).encode(),
    "packed.txt.gz": gzip.compress("\r\n".join(LINES).encode("utf-8-sig")),
    "rows.jsonl": json_lines().encode(),
    "windows.JSONL": json_lines("\r\n\r\n").encode("utf-8-sig"),
    "capital.jsonl": json_lines(key="Text").encode(),
    "gaps.jsonl": json_lines('\n{"text": null}\n{"text": " "}\n').encode(),
    "array.json": json.dumps([{"text": line} for line in LINES], indent=1).encode("utf-8-sig"),
    "table.parquet": pd.DataFrame({"id": range(len(LINES)), "sentence": LINES}).to_parquet(),
}


@pytest.mark.parametrize("name", UNTIDY)
def test_untidy_files_give_the_clean_file_s_tokens(clean, tmp_path, name):
    (tmp_path / name).write_bytes(UNTIDY[name])
    assert prepared(tmp_path / name).description.fingerprint == (
        prepared(clean).description.fingerprint
    )


def test_a_folder_s_files_are_sorted_into_splits_and_litter_is_ignored(tmp_path):
    (tmp_path / "Train").mkdir()
    files = {
        "Train/b.txt": LINES[50:100],
        "Train/a-test.txt": LINES[:50],
        "Train/._a.txt": ["hidden"],
        "corpus.valid.txt": LINES[100:110],
        "test-00000.txt": LINES[110:120],
        "README.txt": ["about"],
        "vocab.txt": ["words"],
    }
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines))
    data = prepared(tmp_path)
    assert lines_of(data, "train") == LINES[:100]
    assert lines_of(data, "validation") == LINES[100:110]
    assert lines_of(data, "test") == LINES[110:120]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["emma.txt", "dracula.txt", "the_great_train_robbery.txt"], "names no split"),
        (["ptb.train.txt", "ptb.char.train.txt"], "two versions"),
        (["train.txt", "train.jsonl"], "two versions"),
        (["train.txt", "valid.txt", "valid.jsonl"], "two versions of the same validation"),
        (["emma.txt", "emma.txt.gz"], "unpacked copy"),
        (["train.txt", "train_test.txt"], "more than one split"),
    ],
)
def test_an_ambiguous_folder_is_refused(tmp_path, names, cause):
    for name in names:
        (tmp_path / name).write_text("\n".join(LINES))
    with pytest.raises(UserError, match=cause):
        prepared(tmp_path)


def test_shards_and_sources_of_one_split_are_joined(tmp_path):
    for name in ("books_train.txt", "news-train-0.txt", "news-train-1.txt", "val.txt"):
        (tmp_path / name).write_text("\n".join(LINES))
    assert lines_of(prepared(tmp_path), "train") == 3 * LINES


def test_validation_is_held_out_of_training_alike_for_every_seed_and_teaches_no_word(tmp_path):
    (tmp_path / "train.txt").write_text("\n".join(f"line{i} here" for i in range(200)))
    (tmp_path / "test.txt").write_text("secret here")
    data = prepared(tmp_path)
    assert len(set(lines_of(data, "train"))) == 190
    assert lines_of(data, "validation") == ["<unk> here"] * 10
    assert lines_of(data, "test") == ["<unk> here"]
    assert lines_of(prepared(tmp_path, seed=5), "train") == lines_of(data, "train")


@pytest.mark.parametrize("tokenizer", ["words", "subwords"])
def test_evaluation_scores_each_token_and_word_once(clean, tokenizer):
    data = prepared(clean, tokenizer=tokenizer, vocab_size=270)
    batches = list(data.evaluation_loader("validation", 0, None))
    targets = np.concatenate([batch["targets"].ravel() for batch in batches])
    inputs = np.concatenate([batch["tokens"].ravel() for batch in batches])
    stream = data.tokens("validation")
    assert list(targets[targets >= 0]) == list(stream[1:])
    assert list(inputs[targets >= 0]) == list(stream[:-1])
    words = len(prepared(clean).tokens("validation")) - 1
    assert sum(batch["words"] for batch in batches) == pytest.approx(words)


def test_a_subword_vocabulary_comes_out_the_same_each_time(clean, tmp_path, monkeypatch):
    vocabularies = []
    for cache in "ab":
        monkeypatch.setenv("COINBET_CACHE", str(tmp_path / cache))
        data = prepared(clean, tokenizer="subwords")
        vocabularies.append(data.description.vocabulary.get_vocab())
    assert vocabularies[0] == vocabularies[1]
    assert len(vocabularies[0]) == 300


def test_the_cache_is_reused_until_the_file_or_the_tokenizer_changes(clean):
    first = prepared(clean).corpus.folder
    built = (first / "train-tokens").stat().st_mtime_ns
    assert prepared(clean, seq_len=4).corpus.folder == first
    assert (first / "train-tokens").stat().st_mtime_ns == built
    assert prepared(clean, vocab_size=10).vocab_size == 10

    before = clean.stat()
    clean.write_text(clean.read_text().replace("wave", "surf"))
    os.utime(clean, ns=(before.st_atime_ns, before.st_mtime_ns))  # same size, same date
    assert "surf" in prepared(clean).description.vocabulary.get_vocab()


def test_an_edited_tokenizer_file_is_read_again(clean, tmp_path):
    for size in (10, 20):
        prepared(clean, vocab_size=size).description.vocabulary.save(str(tmp_path / "own.json"))
        assert prepared(clean, tokenizer=str(tmp_path / "own.json")).vocab_size == size


def build_slowly(log):
    def build(folder):
        with log.open("a") as file:
            file.write("built\n")
        time.sleep(0.3)
        return {"by": os.getpid()}

    return cached("slow", str(log), build).facts["by"]


def test_jobs_that_start_together_share_one_build(tmp_path):
    with multiprocessing.get_context("fork").Pool(3) as pool:
        builders = pool.map(build_slowly, [tmp_path / "log"] * 3, chunksize=1)
    assert len(set(builders)) == 1
    assert (tmp_path / "log").read_text() == "built\n"


def test_a_failed_build_leaves_no_entry():
    with pytest.raises(ZeroDivisionError):
        cached("failing", 1, lambda folder: (folder / "half").touch() or 1 / 0)
    entry = cached("failing", 1, lambda folder: {})
    assert not (entry.folder / "half").exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.txt", b"", "is empty"),
        ("blank.txt", b"\n \n", "holds no text"),
        ("short.txt", b"one\ntwo\n", "too short"),
        ("single.txt", b"one line of more than eight words and nothing else", "has one record"),
        ("latin.txt", "café\n".encode("latin-1") * 50, "not UTF-8"),
        ("wide.txt", "some words\n".encode("utf-16") * 50, "not UTF-8"),
        ("other.jsonl", b'{"body": "words"}\n', "no column 'text'.*one of: body"),
        ("numbers.jsonl", b'{"text": 3}\n', "not text"),
        ("torn.jsonl", b'{"text": "a"}\n{"text": \n', "cannot read"),
        ("fake.parquet", b"not parquet", "cannot read"),
        ("sheet.xlsx", b"cells", "ending in"),
    ],
)
def test_bad_files_are_named_with_their_fault(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=cause) as caught:
        prepared(tmp_path / name)
    assert name in str(caught.value)


@pytest.mark.parametrize("name", ["large.txt", "large.jsonl", "large.parquet"])
def test_a_large_file_is_not_read_ahead_into_memory(tmp_path, name):
    file, table = tmp_path / name, pd.DataFrame({"text": [f"{i:1000}" for i in range(80_000)]})
    if name.endswith("parquet"):
        table.to_parquet(file, row_group_size=1000)
    elif name.endswith("jsonl"):
        table.to_json(file, orient="records", lines=True)
    else:
        file.write_text("\n".join(table["text"]))
    before = pyarrow.total_allocated_bytes()
    records = text_source.TextSource(file, None, {}, documents=False).records("train")
    assert next(records) == ["0"]
    time.sleep(0.5)  # a slow consumer, as a tokenizer is
    assert pyarrow.total_allocated_bytes() - before < 40e6  # half of the text


def test_an_overlong_record_is_refused(clean, monkeypatch):
    monkeypatch.setattr(text_source, "MAX_RECORD_CHARACTERS", 20)
    with pytest.raises(UserError, match="more than 20 characters"):
        prepared(clean, vocab_size=77)


@pytest.mark.parametrize("path", ["/no/such", "nowhere", "./a/b", "corpus/train.txt", "tests/gone"])
def test_a_mistyped_path_is_not_taken_for_a_hub_id(path):
    with pytest.raises(UserError, match="no such file or folder"):
        prepared(path)


@pytest.mark.parametrize("name", ["crlf.txt", "rows.jsonl", "table.parquet"])
def test_reading_local_files_opens_no_connection(tmp_path, monkeypatch, name):
    attempts = []

    def refuse(*address, **_):
        attempts.append(address)
        raise OSError

    monkeypatch.setattr(datasets_library().config, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setenv("COINBET_CACHE", str(tmp_path / "cache"))
    (tmp_path / name).write_bytes(UNTIDY[name])
    prepared(tmp_path / name)
    assert not attempts


@pytest.mark.parametrize(
    "setting", [{"lowercase": "no"}, {"max_records": 3}, {"max_records": {"valid": 3}}]
)
def test_a_setting_that_would_be_misread_is_refused(clean, setting):
    with pytest.raises(UserError, match=f"data.{next(iter(setting))}"):
        prepared(clean, **setting)
