"""Which column plays which role."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from nextpoi.data.arrays import Ints
from nextpoi.errors import AmbiguousColumnError, DataError, some_of, unknown_name
from nextpoi.reading.layouts import Layout, layout_of
from nextpoi.reading.table import Table, is_textual, trimmed

_PLACE_WORDS = "poi place venue location spot business"


def _joined(prefixes: str, names: str) -> str:
    return " ".join(prefix + name for prefix in prefixes.split() for name in names.split())


def _of_a_place(names: str) -> str:
    return _joined(f"{_PLACE_WORDS} venuelocation placelocation checkin geo gps", names)


# For each role, names in falling order of preference; those in one string are equals.
PLACE_NAMES = {
    "poi": ("poi", f"{_joined(_PLACE_WORDS, 'id')} locid", "place venue", "itemid", "location"),
    "lat": ("lat latitude", _of_a_place("lat latitude")),
    "lon": ("lon longitude lng long", _of_a_place("lon longitude lng long")),
    "category": (
        "category",
        "categoryname catname",
        _of_a_place("categoryname catname"),
        _of_a_place("category"),
        "categoryid catid",
        _of_a_place("categoryid catid"),
    ),
    "name": (_joined(_PLACE_WORDS, "name"), "name"),
    "region": ("region", "regionname", "regionid"),
    "public": ("poipublic",),
}
_TIMES = "time timestamp datetime"
CHECKIN_NAMES = {
    "user": ("user", "userid uid", _joined("customer visitor member person", "id"), "username"),
    "time": (
        _TIMES,
        f"{_joined('utc', _TIMES)} {_joined(_TIMES, 'utc')}",
        f"{_joined('checkin visit event', _TIMES)} visitedat checkedinat ts unixtime",
        f"{_joined('local', _TIMES)} {_joined(_TIMES, 'local ms')}",
        "createdat",
    ),
    "date": ("date", "utcdate dateutc", _joined("checkin visit event local", "date")),
    "local_time": (f"{_joined('local', _TIMES)} {_joined(_TIMES, 'local')}",),
    "tz_offset_min": ("tzoffsetmin", "timezoneoffset tzoffset utcoffset", "timezone tz"),
    **PLACE_NAMES,
    "trajectory": ("trajectory", "trajectoryid pseudosessiontrajectoryid"),
    "split": ("split", "splittag"),
}
# Beside check-ins, these two would more likely describe the check-in than its place.
PLACE_TABLE_NAMES = PLACE_NAMES | {
    "poi": (*PLACE_NAMES["poi"][:2], "itemid", "id", *PLACE_NAMES["poi"][2:]),
    "public": (*PLACE_NAMES["public"], "public ispublic"),
}


def plain_name(name: str) -> str:
    """Without case, punctuation, or the type that RecBole puts after it."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.casefold())


def misleading_layout(header: Sequence[str]) -> Layout | None:
    layout = layout_of([*map(plain_name, header)])
    return layout if layout and layout.utc_column else None


def _several(source: str, role: str, names: Sequence[str], header: Sequence[str]) -> DataError:
    layout = misleading_layout(header) if role == "time" else None
    return AmbiguousColumnError(
        f"{source} has several columns for {role}, which differ: {some_of(names, 10)}. Choose "
        f"with --column {role}=NAME{', and add --utc if that one is UTC' * (role == 'time')}."
        + (f" {layout.advice()}" if layout else "")
    )


@dataclass(frozen=True)
class Columns:
    """The positions in `header` that claim each role. Equal claims must agree, cell by cell."""

    source: str
    header: list[str]
    positions: dict[str, list[int]]

    def table(self, cells: Callable[[int], pl.Series], lines: Ints, unit: str = "row") -> Table:
        frame = pl.DataFrame({role: cells(found[0]) for role, found in self.positions.items()})
        names = {role: self.header[found[0]] for role, found in self.positions.items()}
        for role, (_, *rivals) in self.positions.items():
            for rival in map(cells, rivals):
                is_plain = all(is_textual(column.dtype) for column in (rival, frame[role]))
                if not (is_plain and trimmed(rival).equals(trimmed(frame[role]))):
                    raise _several(
                        self.source,
                        role,
                        [self.header[i] for i in self.positions[role]],
                        self.header,
                    )
        return Table(self.source, frame, names, lines, unit, self.header)


@dataclass(frozen=True)
class Roles:
    """What to look for in a table.

    Attributes:
        chosen: The user's own choices, role to column name, or to nothing to go without.
        may_be_elsewhere: Roles whose chosen column may be in another table instead.
    """

    names: Mapping[str, tuple[str, ...]]
    required: tuple[str, ...]
    chosen: Mapping[str, str]
    may_be_elsewhere: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for role in self.chosen.keys() - CHECKIN_NAMES:
            raise unknown_name("--column role", role, CHECKIN_NAMES)

    def count(self, header: Sequence[str]) -> int:
        """How much a line looks like the header."""
        return len(self._claims(header))

    def are_met(self, header: Sequence[str]) -> bool:
        return self._claims(header).keys() >= {*self.required}

    def assign(self, source: str, header: Sequence[str]) -> Columns:
        positions, listing = self._claims(header), f"Its columns are {some_of(header, 20)}."
        for role in self.names:
            if role not in (*positions, *self.may_be_elsewhere) and self.chosen.get(role):
                raise DataError(f"{source} has no column {self.chosen[role]!r}. {listing}")
        paired = ("lat", "lon") if positions.keys() & {"lat", "lon"} else ()
        if missing := [role for role in (*self.required, *paired) if role not in positions]:
            fix = " ".join(f"--column {role}=NAME" for role in missing)
            numbers = " If it has no header, give numbers from 1 as the names." * (not positions)
            raise DataError(
                f"{source} has no column for {', '.join(missing)}. {listing} Pass {fix}.{numbers}"
            )
        return Columns(source, list(header), positions)

    def _claims(self, header: Sequence[str]) -> dict[str, list[int]]:
        plain = [*map(plain_name, header)]
        fixed = layout.roles if (layout := layout_of(plain)) else {}
        claims = {role: self._best(role, header, plain, fixed.get(role)) for role in self.names}
        if "date" in claims and not claims["time"] and not self.chosen.get("time"):
            claims["time"] = claims.pop("date")
        if claims.get("tz_offset_min") or claims.get("local_time") == claims.get("time"):
            claims.pop("local_time", None)
        return {role: found for role, found in claims.items() if found}

    def _best(
        self, role: str, header: Sequence[str], plain: Sequence[str], fixed: str | None
    ) -> list[int]:
        """The positions of the columns with the best claim to a role."""
        if (choice := self.chosen.get(role)) == "":
            return []
        if choice is not None:
            found = [i for i, name in enumerate(header) if name == choice]
            found = found or [i for i, name in enumerate(plain) if name == plain_name(choice)]
            if found or role not in self.may_be_elsewhere:
                return found
        taken = set(map(plain_name, self.chosen.values()))
        for equals in self.names[role] if fixed is None else [fixed]:
            wanted = set(equals.split()) - taken
            if found := [i for i, name in enumerate(plain) if name in wanted]:
                return found
        return []
