"""A log divided into parts, arranged so that a model can be handed the training part alone."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nextpoi.data.arrays import Bools, Ints
from nextpoi.data.log import Log, Part
from nextpoi.data.queries import Queries
from nextpoi.ranking.filters import Filter
from nextpoi.ranking.private import is_public


@dataclass(frozen=True, eq=False)
class Split:
    """`log` holds every row that passed the filter, with training users and places first.

    Attributes:
        part: The `Part` of each row.
        is_target: Whether each row is one to predict, in training or in scoring.
        min_visitors: The private-place threshold, or 0 for no such rule.
        stages: The log's sizes as read and after each filter.
    """

    log: Log
    part: Ints
    is_target: Bools
    min_visitors: int = 0
    stages: dict[str, dict[str, int]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def renumbered(self) -> "Split":
        """Number by first training check-in, so that no number depends on a held-out row."""
        rows = self.log.chronological
        log = self.log.take(rows[np.argsort(self.part[rows] != Part.TRAIN, kind="stable")])
        old_rows = np.empty_like(rows)
        old_rows[log.chronological] = rows
        return replace(self, log=log, part=self.part[old_rows], is_target=self.is_target[old_rows])

    @cached_property
    def train(self) -> Log:
        """The training rows alone. Users and places have the same numbers as in `log`."""
        rows = self.log.chronological
        return self.log.take(rows[self.part[rows] == Part.TRAIN])

    @cached_property
    def train_targets(self) -> Ints:
        """The rows of `train` to learn to predict."""
        return np.flatnonzero(self.is_target[self.part == Part.TRAIN] & (self.train.position > 0))

    @property
    def is_scored(self) -> Bools:
        """Whether each row is a validation or test target."""
        return self.is_target & (self.part != Part.TRAIN)

    def targets(self, part: Part, new_only: bool = False) -> Ints:
        """The rows of `log` that are scored in a part."""
        wanted = self.is_target & (self.part == part)
        return np.flatnonzero(wanted & self.log.is_first_visit if new_only else wanted)

    def queries(self, rows: Ints, time_given: bool = False, new_only: bool = False) -> Queries:
        public = is_public(self.train, self.min_visitors)
        eligibility = Filter(new_only=new_only).eligibility(self.log.places, public)
        return Queries.before(self.log, rows, eligibility, time_given)

    def as_log(self) -> Log:
        return replace(self.log, part=self.part)

    def query_ids(self, rows: Ints) -> list[str]:
        """Each carries part of the fingerprint, so that answers to another split are noticed."""
        mark = self.fingerprint[:6]
        return [f"q{mark}-{row}" for row in rows.tolist()]

    @cached_property
    def digest(self) -> str:
        """Of all that a result on this split depends on."""
        return f"{self.fingerprint} {self.log.digest} {self.min_visitors}"

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two splits that ask the same questions after the same training."""
        log, digest = self.log, hashlib.sha256()
        for array in (log.starts, log.checkins.poi, log.checkins.time, self.part, self.is_target):
            digest.update(array.astype("<i8").data)
        return digest.hexdigest()[:16]
