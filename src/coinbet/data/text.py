"""What the two text data modules share: their arguments and their token cache."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from numpy.typing import NDArray
from tokenizers import Tokenizer

from coinbet.data.base import DataModule, Description
from coinbet.data.corpus import tokenised
from coinbet.data.location import locate
from coinbet.data.splits import SPLITS
from coinbet.data.text_source import TextSource
from coinbet.data.vocabulary import Vocabulary, id_count
from coinbet.errors import UserError, require_count


class TextData(DataModule):
    reads_documents: ClassVar[bool]
    special_tokens: ClassVar[tuple[str, ...]]
    shortest_sequence: ClassVar[int]

    def __init__(
        self,
        path: str,
        seq_len: int,
        tokenizer: str,
        vocab_size: int | None = None,
        lowercase: bool = False,
        name: str | None = None,
        revision: str | None = None,
        column: str | None = None,
        max_records: Mapping[str, int | None] | None = None,
        max_holdout: int = 10_000,
        **batching: Any,
    ) -> None:
        super().__init__(**batching)
        self.seq_len = require_count("data.seq_len", seq_len, self.shortest_sequence)
        self.max_holdout = require_count("data.max_holdout", max_holdout)
        self.location, self.column = locate(path, name, revision), column
        limits = max_records or {}
        if not isinstance(limits, Mapping) or limits.keys() - SPLITS:
            raise UserError(
                f"data.max_records takes {', '.join(SPLITS)}, as in data.max_records.train=1000"
            )
        self.max_records = {
            split: require_count(f"data.max_records.{split}", count)
            for split, count in limits.items()
            if count is not None
        }
        self.vocabulary = Vocabulary(tokenizer, vocab_size, lowercase, self.special_tokens)

    def prepare(self) -> Description:
        source = TextSource(self.location, self.column, self.max_records, self.reads_documents)
        self.corpus = tokenised(source, self.vocabulary, self.max_holdout)
        self.counts: dict[str, dict[str, int]] = self.corpus.facts["counts"]
        tokenizer = Tokenizer.from_file(str(self.corpus.folder / "tokenizer.json"))
        ids = tokenizer.get_vocab()
        self.vocab_size = id_count(tokenizer)
        self.special_ids = [ids[token] for token in self.special_tokens]
        return Description(
            sizes={split: self.count_examples(split) for split in self.counts},
            fingerprint=self.corpus.facts["fingerprint"],
            model_arguments=self.model_arguments(),
            vocabulary=tokenizer,
        )

    def tokens(self, split: str) -> NDArray[Any]:
        return self.corpus.array(f"{split}-tokens", self.corpus.facts["dtype"])

    def model_arguments(self) -> dict[str, int]:
        return {"vocab_size": self.vocab_size, "seq_len": self.seq_len}

    @abstractmethod
    def count_examples(self, split: str) -> int:
        """Raises `UserError` where the split is too small."""
