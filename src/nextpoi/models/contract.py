"""What a model must do. Ids, filters, ranking, early stopping and files are done for it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple

from nextpoi.data.arrays import Arrays, Floats, Ints
from nextpoi.data.changes import Change
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.errors import DataError, ModelError, OptionError
from nextpoi.models.memory import Cost, check_room, host_room
from nextpoi.options import Options
from nextpoi.progress import Progress
from nextpoi.shelf import Slot

Need = Literal["coordinates", "categories"]
Side = Literal["region", "category"]
SIDES: tuple[Side, ...] = ("region", "category")


class Between(NamedTuple):
    """A range of numbers for tuning to search, evenly or on a logarithmic scale."""

    low: float
    high: float
    log: bool = False


SearchSpace = Mapping[str, Between | list[Any]]
Variants = Mapping[str, Mapping[str, Mapping[str, Any]]]


class Shortlist(NamedTuple):
    """Scores for a few distinct places a query: two arrays of queries by candidates.

    Pad `pois` with -1. A place that is absent is never recommended.
    """

    pois: Ints
    scores: Floats


class VisitScores(NamedTuple):
    """Scores of a model that treats the places a user has not visited alike for everyone.

    `if_new` has one for each of `queries.places`, and `if_visited` one for each entry of
    `queries.visits()`, in its order.
    """

    if_new: Floats
    if_visited: Floats


class SideScores(NamedTuple):
    """The chance of each region or category, as queries by `names`.

    `of_place` numbers each of `queries.places` likewise: -1 if it has none, and past `names` if
    the model does not know it.
    """

    chances: Floats
    of_place: Ints
    names: list[str]


@dataclass(frozen=True)
class Reason:
    """One thing that moves a place's score.

    Attributes:
        effect: How far it lifts the place above an ordinary one, in log-odds.
        share: That, over the sum of all its factors' absolute effects.
    """

    factor: str
    text: str
    effect: float
    share: float


class Epoch(NamedTuple):
    loss: float
    validation_ndcg: float | None
    seconds: float


@dataclass
class Run:
    """How one fit goes, as opposed to what the model is.

    Attributes:
        targets: The rows of the training log to learn to predict.
        validate: Gives a model's NDCG@10 on the validation part, and nothing else about it.
        epochs: Train for exactly this long, in place of stopping early.
        checkpoint: Where to keep the state of a long fit, and to resume from.
    """

    targets: Ints
    seed: int = 0
    device: str = "auto"
    time_given: bool = False
    validate: Callable[["Model"], float] | None = None
    epochs: int | None = None
    progress: Progress = field(default_factory=Progress)
    checkpoint: Slot | None = None


@dataclass
class Fit:
    """What happened in a fit. `epochs` is the number behind the weights that were kept."""

    epochs: int = 0
    parameters: int = 0
    curve: list[Epoch] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    channel_weights: dict[str, dict[str, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, as_json: dict[str, Any]) -> "Fit":
        return replace(cls(**as_json), curve=[Epoch(*epoch) for epoch in as_json["curve"]])


class Model(ABC):
    """Subclass it with `fit` and `score`, and a nested `Options` class if it has any."""

    name: ClassVar[str]
    needs: ClassVar[tuple[Need, ...]] = ()
    uses_request_time: ClassVar[bool] = False
    # Such a model is told a request's time whether or not it was trained with `time_given`.
    always_learns_request_time: ClassVar[bool] = False
    gives_probabilities: ClassVar[bool] = False
    # What `update` leaves as it was, in words for the user.
    learned: ClassVar[str | None] = "fitted state"
    # By default, as many as keep an array of queries by places small.
    queries_per_batch: ClassVar[int | None] = None
    # Whether `score` is safe, and quicker, when several threads call it at once.
    scores_in_threads: ClassVar[bool] = False
    # Enough to choose an epoch, and on a large log far cheaper than all of them.
    validation_targets: ClassVar[int] = 20_000
    options_type: ClassVar[type[Options]] = Options
    # For each option that is worth tuning, a range or a list of choices.
    search_space: ClassVar[SearchSpace] = {}
    # The options, from those, that a sweep goes over unless told otherwise.
    swept: ClassVar[tuple[str, ...]] = ()
    # For an `ablation` or `fusion` study, each variant's name and options.
    variants: ClassVar[Variants] = {}

    # How many users and places the latest `fit` saw.
    fitted_sizes = 0, 0

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls.name = cls.__dict__.get("name", cls.__name__.lower())
        cls.options_type = cls.__dict__.get("Options", cls.options_type)

    def __init__(self, **options: Any) -> None:
        self.options = self.options_type(**options)

    @property
    def stops_early(self) -> bool:
        """Whether `fit` calls `run.validate` to choose the number of epochs."""
        return False

    @property
    def reads_request_time(self) -> bool:
        """With these options."""
        return self.uses_request_time

    @abstractmethod
    def fit(self, log: Log, run: Run) -> Fit | None:
        """Learn from a log that holds training rows only, forgetting any earlier fit."""

    @abstractmethod
    def score(self, queries: Queries) -> Floats | Shortlist | VisitScores:
        """Score queries by places, higher being likelier, or give one of the shorter forms.

        An array may stop at the places that `fit` saw. Those past its width, and those scored minus
        infinity, are never recommended. A shortlist should hold only what `queries.allows`.
        """

    @property
    def sides(self) -> list[Side]:
        """What the fitted model predicts besides places."""
        return []

    def score_sides(self, queries: Queries) -> dict[Side, SideScores]:
        """Scores for each of `sides`."""
        return {}

    def explain(self, query: Queries, pois: Ints) -> list[list[Reason]]:
        """For one query, the reasons for each of these places, the strongest first."""
        raise OptionError(
            f"{self.name} does not explain its scores. Leave out --explain, or train ranker, mrhl "
            "or mcmg."
        )

    def state(self) -> Arrays:
        """Everything that `score` needs, to be saved."""
        raise ModelError(f"{self.name} cannot be saved. Give it `state` and `restore` methods.")

    def restore(self, state: Arrays, device: str) -> None:
        """Take back what `state` gave."""
        raise ModelError(f"{self.name} cannot be loaded. Give it a `restore` method.")

    def attach(self, log: Log) -> None:  # noqa: B027 (most models need nothing of it)
        """Follows `restore` with the model file's log, whose counts need not be saved."""

    def update(self, change: Change) -> None:
        """Bring counts up to date after check-ins were added or a user was removed.

        Histories are updated whatever this does. Users and places keep their numbers.
        """
        self.attach(change.after)

    def drop_histories(self, change: Change) -> None:
        """Keep nothing about any user or private place. `change.after` holds only stand-ins."""
        self.update(change)

    def fitted_on(self, log: Log, run: Run) -> Fit:
        """Call `fit`, which need not say what happened."""
        self.fitted_sizes = len(log.users), len(log.places)
        fit = self.fit(log, run)
        fit = fit if isinstance(fit, Fit) else Fit()
        if run.time_given and not self.reads_request_time:
            fit.notes.append(f"The request time makes no difference to {self.name}.")
        return fit

    def check_targets(self, log: Log, run: Run) -> None:
        if not len(run.targets):
            raise DataError(
                f"{self.name} has nothing to learn from: no user has two training check-ins in "
                f"{log.source.name}. Use a longer log, or --model popular."
            )

    def costs(self, log: Log) -> list[Cost]:
        """The memory that a fit would take, if it can be told beforehand."""
        return []

    def check_memory(self, log: Log, device: str) -> None:
        check_room(self.name, self.costs(log), host_room(), "this machine")

    def lacks(self, log: Log) -> list[Need]:
        return [need for need in self.needs if not getattr(log.places, f"has_{need}")]

    def check_needs(self, log: Log) -> None:
        roles = {"coordinates": "lat=NAME --column lon=NAME", "categories": "category=NAME"}
        for need in self.lacks(log):
            raise DataError(
                f"{self.name} needs {need}, and {log.source.name} has none. "
                f"Pass --column {roles[need]} or --pois FILE, or choose another model."
            )
