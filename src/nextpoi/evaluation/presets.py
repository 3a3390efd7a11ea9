"""The filter, protocol and options of the papers' seven data sets."""

from dataclasses import dataclass, field
from typing import Any

from nextpoi.errors import unknown_name


@dataclass(frozen=True)
class Preset:
    """`sizes` are the paper's check-ins, users and places after filtering, where it gives them.

    `reading` is how to read the authors' own file, whose time columns are ambiguous.
    """

    model: str
    protocol: str
    options: dict[str, Any]
    thresholds: dict[str, int] = field(default_factory=dict)
    sizes: tuple[int, int, int] | None = None
    reading: dict[str, Any] = field(default_factory=dict)

    def note(self, found: dict[str, int]) -> str:
        ours = "{:,} check-ins, {:,} users and {:,} POIs".format(*found.values())
        if self.sizes is None:
            return f"The filter leaves {ours}. The paper's own counts are not at hand to compare."
        if self.sizes == tuple(found.values()):
            return f"The filter leaves {ours}, just as in the paper."
        return (
            f"The filter leaves {ours}, where the paper has "
            + "{:,}, {:,} and {:,}. ".format(*self.sizes)
            + "This is not the same data, so do not set these scores beside the paper's."
        )


_GOWALLA = {"min_poi_checkins": 30, "min_user_checkins": 20, "min_user_pois": 10}
_MCMG = Preset(
    "mcmg", "daily", {"regions": 9}, reading={"columns": {"time": "Local_Time"}, "utc": True}
)
PRESETS = {
    "mrhl-nyc": Preset("mrhl", "per-user", {"temperature": 0.3}, sizes=(179_468, 1083, 9989)),
    "mrhl-tokyo": Preset("mrhl", "per-user", {"temperature": 0.1}, sizes=(494_807, 2293, 15_177)),
    "mrhl-gowalla": Preset(
        "mrhl", "per-user", {"temperature": 0.1}, _GOWALLA, (1_450_159, 22_810, 24_038)
    ),
    **{f"mcmg-{city}": _MCMG for city in ("calgary", "phoenix", "singapore", "new-york")},
}


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise unknown_name("preset", name, PRESETS)
    return PRESETS[name]
