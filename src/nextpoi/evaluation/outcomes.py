"""What one seed of one model gave, and the result that several seeds make."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from nextpoi.data.arrays import Bools, Floats, Ints
from nextpoi.evaluation.metrics import METRICS, per_query, summarise
from nextpoi.evaluation.results import Result
from nextpoi.evaluation.sides import side_scores
from nextpoi.models.contract import SIDES, Fit
from nextpoi.shelf import Kept


@dataclass(frozen=True)
class Outcome:
    """`ranks` has the targets' under "places", and any others under their own names."""

    fit: Fit
    seconds: float
    calibration: dict[str, float]
    ranks: dict[str, Floats]

    def to_keep(self) -> Kept:
        return {
            "fit": asdict(self.fit),
            "seconds": self.seconds,
            "calibration": self.calibration,
        }, self.ranks

    @classmethod
    def of(cls, kept: Kept) -> Self:
        facts, ranks = kept
        return cls(Fit.of(facts["fit"]), facts["seconds"], facts["calibration"], ranks)


def _means(by_seed: list[dict[str, float]]) -> dict[str, float]:
    return {key: float(np.mean([values[key] for values in by_seed])) for key in by_seed[0]}


def result_of(
    label: str,
    options: dict[str, Any],
    outcomes: list[Outcome],
    user: Ints,
    groups: dict[str, Bools],
    which: str = "places",
) -> Result:
    ranks, fits = np.stack([o.ranks[which] for o in outcomes]), [o.fit for o in outcomes]
    overall, varying = summarise(ranks, user), METRICS if len(ranks) > 1 else ()
    return Result(
        model=label,
        options=options,
        metrics=overall.metrics,
        intervals=overall.intervals,
        deviations={m: float(per_query(m, ranks).mean(axis=1).std(ddof=1)) for m in varying},
        **{name: summarise(ranks[:, kind], user[kind]) for name, kind in groups.items()},
        sides=side_scores([{s: o.ranks[s] for s in SIDES if s in o.ranks} for o in outcomes], user),
        calibration=_means([o.calibration for o in outcomes]),
        channel_weights={
            group: _means([fit.channel_weights[group] for fit in fits])
            for group in fits[0].channel_weights
        },
        unreachable=round(np.isinf(ranks).sum() / len(ranks)),
        train_seconds=float(np.mean([o.seconds for o in outcomes])),
        epochs=round(np.mean([fit.epochs for fit in fits])),
        notes=list(dict.fromkeys(note for fit in fits for note in fit.notes)),
        curves=[fit.curve for fit in fits],
        ranks=ranks,
        comparisons={},
    )
