"""Which column plays which role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nextpoi.errors import DataError, some_of, unknown_name

# For each role, names in falling order of preference; those in one string are equals.
PLACE_NAMES = {
    "poi": ("poi", "poiid placeid venueid locationid", "place venue"),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude lng long"),
    "category": (
        "category",
        "categoryname poicategory placecategory venuecategory",
        "categoryid venuecategoryid",
    ),
    "name": ("poiname placename venuename", "name"),
    "region": ("region", "regionid"),
    "public": ("poipublic",),
}
CHECKIN_NAMES = {
    "user": ("user", "userid uid"),
    "time": ("time", "timestamp datetime visitedat checkintime utctime timeutc utctimestamp"),
    "tz_offset_min": ("tzoffsetmin", "timezoneoffset"),
    **PLACE_NAMES,
    "trajectory": ("trajectory", "trajectoryid"),
    "split": ("split",),
}
# Beside check-ins, these two would more likely describe the check-in than its place.
PLACE_TABLE_NAMES = PLACE_NAMES | {
    "poi": (*PLACE_NAMES["poi"], "id"),
    "public": (*PLACE_NAMES["public"], "public ispublic"),
}


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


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
        plain = [*map(plain_name, header)]
        return sum(bool(self._matches(role, header, plain)) for role in self.names)

    def assign(self, source: str, header: Sequence[str]) -> dict[str, int]:
        """Each role's column position."""
        listing, plain = f"Its columns are {some_of(header, 20)}.", [*map(plain_name, header)]
        positions = {}
        for role in self.names:
            found = self._matches(role, header, plain)
            if len(found) > 1:
                raise DataError(
                    f"{source} has several columns for {role}: "
                    f"{some_of([header[i] for i in found])}. Choose with --column {role}=NAME, "
                    "or rename one."
                )
            if found:
                positions[role] = found[0]
            elif self.chosen.get(role) and role not in self.may_be_elsewhere:
                raise DataError(f"{source} has no column {self.chosen[role]!r}. {listing}")
        paired = ("lat", "lon") if positions.keys() & {"lat", "lon"} else ()
        if missing := [role for role in (*self.required, *paired) if role not in positions]:
            fix = " ".join(f"--column {role}=NAME" for role in missing)
            raise DataError(
                f"{source} has no column for {', '.join(missing)}. {listing} Pass {fix}."
            )
        return positions

    def _matches(self, role: str, header: Sequence[str], plain: Sequence[str]) -> list[int]:
        """The positions of the columns with the best claim to a role."""
        if (choice := self.chosen.get(role)) == "":
            return []
        if choice is not None:
            found = [i for i, name in enumerate(header) if name == choice]
            found = found or [i for i, name in enumerate(plain) if name == plain_name(choice)]
            if found or role not in self.may_be_elsewhere:
                return found
        taken = set(map(plain_name, self.chosen.values()))
        for equals in self.names[role]:
            wanted = set(equals.split()) - taken
            if found := [i for i, name in enumerate(plain) if name in wanted]:
                return found
        return []
