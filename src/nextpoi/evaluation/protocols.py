"""The ways to filter and split a log. Their thresholds are their options."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from nextpoi.data.arrays import Bools, Ints, changes, starts_of
from nextpoi.data.clock import HOUR
from nextpoi.data.log import Log, Part
from nextpoi.errors import DataError, unknown_name
from nextpoi.evaluation.split import Split
from nextpoi.options import Options
from nextpoi.ranking.private import MIN_VISITORS


class _Filtering:
    """A log that shrinks filter by filter, and its sizes along the way."""

    def __init__(self, log: Log, protocol: str) -> None:
        self.log, self.protocol = log, protocol
        self.stages = {"as read": log.sizes()}
        self.notes: list[str] = []

    def require(self, counts: Ints, least: int, description: str) -> None:
        """Keep the rows whose count reaches `least`."""
        if least <= 1:
            return
        description = description.format(f"{least}+")
        self.log = self.log.where(counts >= least)
        self.stages[description] = self.log.sizes()
        if not len(self.log):
            raise DataError(
                f"{self.log.source.name} is too small to split: {self.protocol} keeps only "
                f"{description}, and there are none. Use --protocol timeline, or lower a "
                "threshold with --threshold KEY=VALUE."
            )

    def check_order(self, trains: Bools) -> None:
        if early := (trains[1:] & ~trains[:-1] & (self.log.position[1:] > 0)).sum():
            self.notes.append(
                f"In {early:,} places, the file's split trains on what a user did after a held-out "
                "check-in, which can flatter the scores."
            )


def _group_sizes(groups: Ints) -> Ints:
    """For each row, how many rows its group has."""
    return np.bincount(groups)[groups]


def _parts(index: Ints, validation_from: Ints | int, test_from: Ints | int) -> Ints:
    return (index >= validation_from).astype(np.int8) + (index >= test_from)


def _time_order(log: Log) -> Ints:
    order = np.empty(len(log), np.int64)
    order[log.chronological] = np.arange(len(log))
    return order


def _by_time(log: Log) -> Ints:
    return _parts(_time_order(log), len(log) * 8 // 10, len(log) * 9 // 10)


class Protocol(Options):
    name: ClassVar[str]
    min_poi_checkins: int = Field(default=1, ge=0)
    min_user_checkins: int = Field(default=1, ge=0)
    min_user_pois: int = Field(default=1, ge=0)
    min_visitors: int = Field(default=0, ge=0)

    def split(self, log: Log) -> Split:
        kept = _Filtering(log, self.name)
        self._filter(kept)
        part, is_target = self._divide(kept)
        is_target = is_target & (kept.log.position > 0)
        notes = tuple(kept.notes)
        return Split(kept.log, part, is_target, self.min_visitors, kept.stages, notes).renumbered()

    def _filter(self, kept: _Filtering) -> None:
        at_poi = _group_sizes(kept.log.checkins.poi)
        kept.require(at_poi, self.min_poi_checkins, "POIs with {} check-ins")
        kept.require(_group_sizes(kept.log.user), self.min_user_checkins, "users with {} check-ins")
        if self.min_user_pois > 1:
            user = kept.log.user
            distinct = np.bincount(user[kept.log.is_first_visit])[user]
            kept.require(distinct, self.min_user_pois, "users with {} distinct POIs")

    @abstractmethod
    def _divide(self, kept: _Filtering) -> tuple[Ints, Bools | bool]:
        """Each row's part, and whether it is a target."""


class Timeline(Protocol):
    """All check-ins by time, 80/10/10. No user's future trains another's past."""

    name = "timeline"
    min_visitors: int = Field(default=MIN_VISITORS, ge=0)

    def _divide(self, kept: _Filtering) -> tuple[Ints, bool]:
        return _by_time(kept.log), True


class LatestTenth(Timeline):
    """How `train` chooses its epochs: the newest tenth validates, and nothing is left to test."""

    def _divide(self, kept: _Filtering) -> tuple[Ints, bool]:
        rows = len(kept.log)
        return _parts(_time_order(kept.log), rows * 9 // 10, rows), True


class PerUser(Protocol):
    """MRHL's: each user's check-ins, 80/10/10."""

    name = "per-user"
    min_poi_checkins: int = Field(default=5, ge=0)
    min_user_checkins: int = Field(default=5, ge=0)

    def _divide(self, kept: _Filtering) -> tuple[Ints, bool]:
        n = _group_sizes(kept.log.user)
        return _parts(kept.log.position, n * 8 // 10, n * 9 // 10), True


class Daily(Protocol):
    """MCMG's: a trajectory is a local calendar day, and each user's are split 80/10/10."""

    name = "daily"
    min_trajectory_checkins: int = Field(default=2, ge=0)
    min_user_trajectories: int = Field(default=3, ge=3)

    def _filter(self, kept: _Filtering) -> None:
        super()._filter(kept)
        day = np.cumsum(kept.log.opens_day(), dtype=np.int64)
        kept.require(_group_sizes(day), self.min_trajectory_checkins, "days with {} check-ins")
        user = kept.log.user
        days = np.bincount(user[kept.log.opens_day()])[user]
        kept.require(days, self.min_user_trajectories, "users with {} such days")

    def _divide(self, kept: _Filtering) -> tuple[Ints, Bools]:
        user, opens_day = kept.log.user, kept.log.opens_day()
        days = np.bincount(user[opens_day])
        day, m = np.cumsum(opens_day) - 1 - starts_of(days)[user], days[user]
        cuts = np.minimum(m * 8 // 10, m - 2), np.minimum(m * 9 // 10, m - 1)
        return _parts(day, *cuts), ~opens_day


class GetNext(Protocol):
    """GETNext's and STHGCN's: trajectories cut at long gaps, scored on their last check-in."""

    name = "getnext"
    min_poi_checkins: int = Field(default=10, ge=0)
    min_user_checkins: int = Field(default=10, ge=0)
    min_trajectory_checkins: int = Field(default=3, ge=0)
    gap_hours: float = Field(default=24, gt=0)

    def _filter(self, kept: _Filtering) -> None:
        if kept.log.part is not None or kept.log.trajectory is not None:
            kept.notes.append("The file's own split or trajectories are used, with no filter.")
            return
        super()._filter(kept)
        sizes = _group_sizes(self._trajectories(kept.log))
        kept.require(sizes, self.min_trajectory_checkins, "trajectories with {} check-ins")

    def _divide(self, kept: _Filtering) -> tuple[Ints, Bools]:
        log, poi = kept.log, kept.log.checkins.poi
        part = _by_time(log) if log.part is None else log.part
        trains = part == Part.TRAIN
        kept.check_order(trains)
        trajectory = self._trajectories(log)
        last_row = np.zeros(trajectory.max() + 1, np.int64)
        np.maximum.at(last_row, trajectory, np.arange(len(log)))
        is_last = last_row[trajectory] == np.arange(len(log))
        is_known = np.isin(log.user, log.user[trains]) & np.isin(poi, poi[trains])
        return part, trains | (is_last & is_known)

    def _trajectories(self, log: Log) -> Ints:
        if log.trajectory is not None:
            # A file may number each user's trajectories from 1.
            keys = log.user * np.int64(len(log.trajectory.vocabulary)) + log.trajectory.codes
            return np.unique(keys, return_inverse=True)[1]
        gaps = np.diff(log.checkins.time, prepend=0)
        return np.cumsum(changes(log.user) | (gaps > self.gap_hours * HOUR))


class Given(Protocol):
    """The data's own parts, as they stand."""

    name = "given"

    def _divide(self, kept: _Filtering) -> tuple[Ints, bool]:
        if kept.log.part is None:
            raise DataError(
                f"{kept.log.source.name} has no parts of its own. Give it a split column, pass "
                "--validation FILE and --test FILE, or choose another --protocol."
            )
        kept.check_order(kept.log.part == Part.TRAIN)
        return kept.log.part, True


PROTOCOLS: dict[str, type[Protocol]] = {
    p.name: p for p in (Timeline, PerUser, Daily, GetNext, Given)
}


def make_protocol(
    name: str | None, thresholds: Mapping[str, Any] | None = None, log: Log | None = None
) -> Protocol:
    if name is None:
        name = Given.name if log and log.source.in_parts else Timeline.name
    if name not in PROTOCOLS:
        raise unknown_name("protocol", name, PROTOCOLS)
    return PROTOCOLS[name](**(thresholds or {}))
