"""The user's own ids, and the numbers that stand for them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Bools, Ints, freeze, in_order_of_appearance, renumber


class Vocabulary:
    """Distinct texts, numbered from 0. Extending it never changes a number."""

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
    def _numbers(self) -> dict[str, int]:
        return {text: number for number, text in enumerate(self._texts)}

    def number(self, text: str) -> int:
        return self._numbers.get(text, UNKNOWN)

    def numbers(self, texts: Iterable[str]) -> Ints:
        return np.fromiter(map(self.number, texts), np.int32)

    def take(self, numbers: Ints) -> "Vocabulary":
        return Vocabulary(map(self._texts.__getitem__, numbers.tolist()))

    def extended(self, texts: Iterable[str]) -> "Vocabulary":
        new = [text for text in dict.fromkeys(texts) if text not in self]
        return Vocabulary((*self._texts, *new)) if new else self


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

    def extended(self, more: "Labels") -> "Labels":
        vocabulary = self.vocabulary.extended(more.vocabulary)
        recode = np.append(vocabulary.numbers(more.vocabulary), np.int32(UNKNOWN))
        return Labels(np.concatenate((self.codes, recode[more.codes])), vocabulary)
