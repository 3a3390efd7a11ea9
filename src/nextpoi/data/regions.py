"""Regions: a log's own, or clusters of its places' positions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Arrays, Bools, Floats, Ints
from nextpoi.data.geometry import EARTH_RADIUS_KM, lat_lon, mean_points
from nextpoi.data.log import Log
from nextpoi.data.places import Places

REGIONS = 9
MOST_REGIONS = 1000
_RESTARTS = 8
_MOST_POINTS_TO_CLUSTER = 20_000


@dataclass(frozen=True, eq=False)
class Regions:
    """`centres` are unit vectors, NaN for a region whose places have no position.

    If the regions were `given` by the log, their numbers are its codes for them.
    """

    centres: Floats
    given: bool

    @classmethod
    def fit(cls, places: Places, count: int | None = None) -> Self:
        """Without a `count`, the log's own regions if it has them. There may be fewer, or none."""
        if count is None and (labels := len(places.region.vocabulary)):
            return cls(mean_points(places.points, places.region.codes, labels), given=True)
        return cls(_cluster(places.points, count or REGIONS), given=False)

    @classmethod
    def of_log(cls, log: Log, count: int | None = None) -> Self:
        return log.derived(("regions", count), lambda: cls.fit(log.places, count))

    def __len__(self) -> int:
        return len(self.centres)

    def of(self, places: Places, pois: Ints | slice = slice(None)) -> Ints:
        """A place with no known region takes the nearest, or UNKNOWN if it has no position."""
        codes = places.region.codes[pois]
        region = np.where(self.given & (codes < len(self)), codes, UNKNOWN)
        points, located = places.points[pois], np.flatnonzero(~np.isnan(self.centres[:, 0]))
        loose = (region == UNKNOWN) & ~np.isnan(points[:, 0])
        if len(located) and loose.any():
            region[loose] = located[_nearest(points[loose], self.centres[located])]
        return region

    def names(self, places: Places) -> list[str]:
        """Clusters are numbered from 1, the one with most places first."""
        if self.given:
            return list(places.region.vocabulary)[: len(self)]
        return [str(number + 1) for number in range(len(self))]

    def state(self) -> Arrays:
        return {"regions.centres": self.centres, "regions.given": np.array(self.given)}

    @classmethod
    def restored(cls, state: Arrays) -> Self:
        return cls(state["regions.centres"], bool(state["regions.given"]))


def crosses_regions(region: Ints, starts: Ints) -> Bools:
    """Whether each run of check-ins, laid end to end under `starts`, is in two regions or more."""
    run = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    run, region = run[region != UNKNOWN], region[region != UNKNOWN]
    crosses = np.zeros(len(starts) - 1, bool)
    crosses[run[1:][(run[1:] == run[:-1]) & (region[1:] != region[:-1])]] = True
    return crosses


def shown_positions(
    places: Places, of_place: Ints, public: Bools, regions: int
) -> list[tuple[float, float] | tuple[None, None]]:
    """The middle of each region's public places. Its true centre could be somebody's home."""
    shown = np.where(public, of_place[: len(public)], UNKNOWN)
    return list(map(lat_lon, mean_points(places.points[: len(public)], shown, regions)))


def _nearest(points: Floats, centres: Floats) -> Ints:
    from scipy.cluster.vq import vq  # slow to import, and most commands never need it

    return vq(points, centres, check_finite=False)[0]


def _spread_out(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """k-means++ seeds. SciPy's own take time quadratic in `count`."""
    seeds, squares = [rng.choice(points)], np.full(len(points), np.inf)
    for _ in range(count - 1):
        squares = np.minimum(squares, np.square(points - seeds[-1]).sum(axis=1))
        seeds.append(rng.choice(points, p=squares / squares.sum()))
    return np.array(seeds)


def _cluster(points: Floats, count: int) -> Floats:
    """k-means on unit vectors, which know no date line. The places' order makes no difference."""
    from scipy.cluster.vq import kmeans

    rng = np.random.default_rng(0)
    points = points[~np.isnan(points[:, 0])]
    if not len(points):
        return points
    points = points[np.lexsort(points.T)]
    # In km and to the metre, as SciPy's threshold is absolute and equal points cannot both seed.
    sample = rng.permutation(points)[:_MOST_POINTS_TO_CLUSTER]
    km = np.round(sample * EARTH_RADIUS_KM, 3)
    count = min(count, len(np.unique(km, axis=0)))
    seedings = (_spread_out(km, count, rng) for _ in range(min(_RESTARTS, MOST_REGIONS // count)))
    centres, _ = min((kmeans(km, seeds, thresh=1e-4) for seeds in seedings), key=lambda r: r[1])
    centres = mean_points(centres, np.arange(len(centres)), len(centres))
    sizes = np.bincount(_nearest(points, centres), minlength=len(centres))
    return centres[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
