"""The user's own ids, and the numbers that stand for them."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Bools, Ints, freeze, in_order_of_appearance, renumber


class Vocabulary:
    """Distinct texts, numbered from 0. No number ever changes: one that is given up holds ""."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._texts = tuple(texts)

    def __len__(self) -> int:
        return len(self._texts)

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __getitem__(self, number: int) -> str:
        return self._texts[number]

    def __contains__(self, text: object) -> bool:
        return text in self._numbers

    @cached_property
    def _numbers(self) -> Mapping[str, int]:
        return {text: number for number, text in enumerate(self._texts) if text}

    def number(self, text: str) -> int:
        return self._numbers.get(text, UNKNOWN)

    def numbers(self, texts: Iterable[str]) -> Ints:
        return np.fromiter(map(self.number, texts), np.int32)

    def take(self, numbers: Ints) -> "Vocabulary":
        return Vocabulary(map(self._texts.__getitem__, numbers.tolist()))

    def count_in_use(self) -> int:
        return len(self) - self._texts.count("")

    def blanked(self, numbers: Iterable[int]) -> "Vocabulary":
        gone = set(numbers)
        return Vocabulary("" if number in gone else text for number, text in enumerate(self))

    def extended(self, texts: Iterable[str]) -> "Vocabulary":
        new = [text for text in dict.fromkeys(texts) if text not in self]
        if not new:
            return self
        longer = Vocabulary(self._texts + tuple(new))
        if isinstance(self._numbers, dict) and len(new) < len(self) // 100:
            # A request that names one new place should not pay to hash all the others.
            added = {text: number for number, text in enumerate(new, len(self))}
            longer._numbers = ChainMap(self._numbers, added)
        return longer


@dataclass(frozen=True, eq=False)
class Labels:
    """A column of text held as codes into a vocabulary, with UNKNOWN where it is missing."""

    codes: Ints
    vocabulary: Vocabulary

    def __post_init__(self) -> None:
        freeze(self)

    @classmethod
    def missing(cls, length: int) -> Self:
        return cls(np.full(length, UNKNOWN, np.int32), Vocabulary())

    @classmethod
    def of(cls, texts: Iterable[str | None]) -> Self:
        numbers: dict[str, int] = {}
        codes = [
            UNKNOWN if text is None else numbers.setdefault(text, len(numbers)) for text in texts
        ]
        return cls(np.array(codes, np.int32), Vocabulary(numbers))

    def __getitem__(self, row: int) -> str | None:
        code = self.codes[row]
        return None if code == UNKNOWN else self.vocabulary[code]

    def matches(self, test: Callable[[str], bool]) -> Bools:
        """Whether each row's text passes; a missing one never does."""
        return np.array([*map(test, self.vocabulary), False])[self.codes]

    def take(self, rows: Ints) -> "Labels":
        """These rows, with a vocabulary of their texts alone, in order of appearance."""
        codes, size = self.codes[rows], len(self.vocabulary)
        kept = in_order_of_appearance(codes, size)
        return Labels(renumber(codes, kept, size), self.vocabulary.take(kept))

    def blanked(self, rows: Bools) -> "Labels":
        codes = np.where(rows, UNKNOWN, self.codes)
        unused = np.setdiff1d(np.arange(len(self.vocabulary)), codes)
        return Labels(codes, self.vocabulary.blanked(unused.tolist()))

    def replaced(self, rows: Ints, texts: "Labels") -> "Labels":
        both = self.extended(texts)
        codes = self.codes.copy()
        codes[rows] = both.codes[len(codes) :]
        return Labels(codes, both.vocabulary)

    def extended(self, more: "Labels") -> "Labels":
        vocabulary = self.vocabulary.extended(more.vocabulary)
        recode = np.append(vocabulary.numbers(more.vocabulary), np.int32(UNKNOWN))
        return Labels(np.concatenate((self.codes, recode[more.codes])), vocabulary)
