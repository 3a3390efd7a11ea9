"""Which column plays which role."""

import re
from collections.abc import Mapping, Sequence

from nextpoi.errors import DataError, some_of, unknown_name

# For each role, names in falling order of preference; those in one string are equals.
_NAMES = {
    "user": ("user", "userid uid"),
    "poi": ("poi", "poiid placeid venueid locationid", "place venue"),
    "time": (
        "time",
        "timestamp datetime visitedat checkintime utctime timeutc utctimestamp localtime",
    ),
    "tz_offset_min": ("tzoffsetmin", "timezoneoffset"),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude lng long"),
    "category": ("category", "categoryname venuecategory", "categoryid venuecategoryid"),
    "name": ("poiname placename venuename", "name"),
    "region": ("region", "regionid"),
    "public": ("public",),
    "trajectory": ("trajectory", "trajectoryid"),
    "split": ("split",),
}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _matches(role: str, header: Sequence[str], chosen: Mapping[str, str]) -> list[int]:
    """The positions of the columns with the best claim to a role."""
    if role in chosen:
        exact = [i for i, name in enumerate(header) if name == chosen[role]]
        return exact or [i for i, name in enumerate(header) if _plain(name) == _plain(chosen[role])]
    taken = set(map(_plain, chosen.values()))
    for equals in _NAMES[role]:
        wanted = set(equals.split()) - taken
        if found := [i for i, name in enumerate(header) if _plain(name) in wanted]:
            return found
    return []


def count_roles(header: Sequence[str], chosen: Mapping[str, str]) -> int:
    """How much a line looks like the header."""
    return sum(bool(_matches(role, header, chosen)) for role in _NAMES)


def assign_roles(
    source: str, header: Sequence[str], chosen: Mapping[str, str], required: Sequence[str]
) -> dict[str, int]:
    """Each role's column position. `chosen` holds the user's own choices, role to name."""
    for role in chosen.keys() - _NAMES:
        raise unknown_name("--column role", role, _NAMES)
    listing = f"Its columns are {some_of(header, 20)}."
    positions = {}
    for role in _NAMES:
        found = _matches(role, header, chosen)
        if len(found) > 1:
            raise DataError(
                f"{source} has several columns for {role}: {some_of([header[i] for i in found])}. "
                f"Choose with --column {role}=NAME, or rename one."
            )
        if found:
            positions[role] = found[0]
        elif role in chosen:
            raise DataError(f"{source} has no column {chosen[role]!r} for {role}. {listing}")
    if ("lat" in positions) != ("lon" in positions):
        required = [*required, "lat", "lon"]
    if missing := [role for role in required if role not in positions]:
        fix = " ".join(f"--column {role}=NAME" for role in missing)
        raise DataError(f"{source} has no column for {', '.join(missing)}. {listing} Pass {fix}.")
    return positions
