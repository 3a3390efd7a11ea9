"""What MCMG reads of a history: the local day of its latest check-in."""

from typing import NamedTuple

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Bools, Floats, Ints
from nextpoi.data.clock import hour_of
from nextpoi.data.geometry import paired_km
from nextpoi.data.queries import Queries
from nextpoi.data.regions import Regions, crosses_regions
from nextpoi.models.mcmg.options import MCMGOptions


class Days(NamedTuple):
    """The queries' check-ins end to end, with no padding. What is not known is UNKNOWN.

    Attributes:
        km: From the check-in before, rounded up and capped; 0 at the start of a day.
        crosses: For each query, whether its check-ins lie in more than one region.
    """

    starts: Ints
    poi: Ints
    region: Ints
    category: Ints
    hour: Ints
    position: Ints
    km: Ints
    region_km: Ints
    crosses: Bools


def days_of(
    queries: Queries, regions: Regions, options: MCMGOptions, region_of: Ints | None = None
) -> Days:
    """`region_of` spares working out each place's region again."""
    starts, checkins = queries.last_day(options.longest_day)
    places, poi = queries.places, checkins.poi
    position = np.arange(len(poi)) - np.repeat(starts[:-1], np.diff(starts))
    region = regions.of(places, poi) if region_of is None else region_of[poi]
    centres = np.vstack((regions.centres, np.full(3, np.nan)))

    def hops(points: Floats) -> Ints:
        km = np.minimum(np.ceil(paired_km(points, np.roll(points, 1, axis=0))), options.farthest_km)
        return np.where(position == 0, 0, np.where(np.isnan(km), UNKNOWN, km)).astype(np.int64)

    return Days(
        starts=starts,
        poi=poi,
        region=region,
        category=places.category.codes[poi],
        hour=hour_of(checkins.local_time),
        position=position,
        km=hops(places.points[poi]),
        region_km=hops(centres[region]),
        crosses=crosses_regions(region, starts),
    )
