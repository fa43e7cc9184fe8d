"""Tokenizers: learned from the training split, or read from a file or the hub."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from coinbet.data.cache import digest_files
from coinbet.data.location import file_errors, hub_errors, local_or_hub_id
from coinbet.errors import UserError, require_count, require_switch

_SAMPLE_CHARACTERS = 50_000_000  # learning holds every distinct word; this bounds their number
_UNKNOWN = "<unk>"
# HTML tags, and all but letters, digits and the apostrophes inside a word.
_NO_PART_OF_A_TERM = r"</?[a-zA-Z]+ ?/?>|[^\w\s']|(?<!\w)'|'(?!\w)"


class Vocabulary:
    """`source` is a kind to learn, a `tokenizer.json` or its folder, or a model's hub id.

    The kinds are `words`, `terms` (words without their punctuation) and `subwords`.
    """

    def __init__(
        self, source: str, size: int | None, lowercase: bool, special_tokens: Sequence[str]
    ) -> None:
        self.source, self.lowercase = source, require_switch("data.lowercase", lowercase)
        self.special_tokens = list(special_tokens)
        self.learned = source in ("words", "terms", "subwords")
        if self.learned:
            alphabet = 256 if source == "subwords" else 2
            self.size = require_count("data.vocab_size", size, least=alphabet + len(special_tokens))

    def identity(self) -> object:
        if self.learned:
            return [self.source, self.size, self.lowercase, self.special_tokens]
        file = self._local_file()
        return [digest_files([file]) if file else self.source, self.special_tokens]

    def build(self, training_lines: Iterable[str]) -> Tokenizer:
        if not self.learned:
            return self._read()
        learn = self._learn_subwords if self.source == "subwords" else self._learn_words
        return learn(_sample(training_lines))

    def _learn_words(self, lines: Iterable[str]) -> Tokenizer:
        steps: list[normalizers.Normalizer] = [normalizers.Lowercase()] if self.lowercase else []
        if self.source == "terms":
            steps.append(normalizers.Replace(Regex(_NO_PART_OF_A_TERM), " "))
        normalizer = normalizers.Sequence(steps)
        tidied = map(normalizer.normalize_str, lines) if steps else lines
        counts = Counter(itertools.chain.from_iterable(line.split() for line in tidied))
        by_frequency = (word for word, _ in counts.most_common())
        words = list(dict.fromkeys([*self.special_tokens, _UNKNOWN, *by_frequency]))[: self.size]
        tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, _UNKNOWN))
        if steps:
            tokenizer.normalizer = normalizer
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        return tokenizer

    def _learn_subwords(self, lines: Iterable[str]) -> Tokenizer:
        # Byte-level BPE has no unknown token to flatter perplexity per word. Unlike WordPiece's
        # trainer, its trainer gives the same vocabulary every time.
        tokenizer = Tokenizer(models.BPE())
        if self.lowercase:
            tokenizer.normalizer = normalizers.Lowercase()
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
        tokenizer.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(
            vocab_size=self.size,
            special_tokens=self.special_tokens,
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        tokenizer.train_from_iterator(lines, trainer)
        return tokenizer

    def _local_file(self) -> Path | None:
        path = local_or_hub_id("data.tokenizer", self.source)
        file = path / "tokenizer.json" if path and path.is_dir() else path
        if file and not file.exists():
            raise UserError(f"data.tokenizer={self.source} holds no tokenizer.json")
        return file

    def _read(self) -> Tokenizer:
        file = self._local_file()
        if file is None:
            from huggingface_hub import hf_hub_download

            with hub_errors("data.tokenizer", self.source):
                file = Path(hf_hub_download(self.source, "tokenizer.json"))
        with file_errors(file):
            tokenizer = Tokenizer.from_file(str(file))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        missing = [token for token in self.special_tokens if tokenizer.token_to_id(token) is None]
        tokenizer.add_special_tokens(missing)
        return tokenizer


def id_count(tokenizer: Tokenizer) -> int:
    """More than the number of tokens, where a tokenizer leaves gaps among its ids."""
    return max(tokenizer.get_vocab().values()) + 1


def _sample(lines: Iterable[str]) -> Iterator[str]:
    seen = 0
    for line in lines:
        yield line
        seen += len(line)
        if seen >= _SAMPLE_CHARACTERS:
            return
