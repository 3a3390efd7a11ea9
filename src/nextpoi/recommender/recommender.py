"""A fitted model with the ids, places and histories that it needs to answer requests."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl

from nextpoi.data.arrays import UNKNOWN, Arrays
from nextpoi.data.changes import Change, adding, removing
from nextpoi.data.deletions import deleted_users
from nextpoi.data.log import Log
from nextpoi.errors import DataError, FileError, ModelError, OptionError, unknown_name
from nextpoi.files import StrPath
from nextpoi.models.contract import Model
from nextpoi.models.registry import MODELS, is_built_in, make_models
from nextpoi.progress import Progress
from nextpoi.ranking.private import is_home, is_public
from nextpoi.reading.checkins import read_update
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.requests import Moment
from nextpoi.reading.table import cell_text
from nextpoi.recommender.answering import answer_all
from nextpoi.recommender.answers import Answer
from nextpoi.recommender.everyone import answers_as_frame
from nextpoi.recommender.histories import Histories, Pasts
from nextpoi.recommender.model_file import read_model_file, write_model_file
from nextpoi.recommender.requests import OneRequest, QueryMaker, Request
from nextpoi.recommender.sharing import without_histories
from nextpoi.recommender.updates import Forgotten, Updated, check_same_clock

Ids = str | int | Iterable[str | int]


@dataclass(frozen=True)
class TrainingRecord:
    """How a model was trained. `validation_ndcg` is NDCG@10 where the epochs were chosen."""

    seed: int
    time_given: bool
    zoneless_as: str | None
    min_visitors: int
    epochs: int
    validation_ndcg: float | None
    train_seconds: float
    notes: list[str]
    channel_weights: dict[str, dict[str, float]]
    has_histories: bool = True


def _checked_state(model: Model) -> Arrays:
    state = {key: np.asarray(value) for key, value in model.state().items()}
    for key in (key for key, array in state.items() if array.dtype.kind not in "biuf"):
        raise ModelError(
            f"{model.name}'s state holds {key!r}, which is not an array of numbers. Return a flat "
            "dict of arrays, such as a network's state_dict() itself."
        )
    return state


class Recommender:
    """What `nextpoi.train` and `nextpoi.load` return."""

    def __init__(self, model: Model, log: Log, training: TrainingRecord) -> None:
        self.model, self.training = model, training
        self._serve(log)

    def _serve(self, log: Log) -> None:
        self.log, self.public = log, is_public(log, self.training.min_visitors)
        self._maker = QueryMaker(Pasts(log), self.public, self.training.time_given)

    def __repr__(self) -> str:
        sizes = self.log.sizes()
        return f"Recommender({self.model.name}, {sizes['users']:,} users, {sizes['pois']:,} POIs)"

    def recommend(
        self,
        user: str | int | None = None,
        history: Any = None,
        *,
        at: Moment | None = None,
        k: int = 10,
        near: tuple[float, float] | None = None,
        within_km: float | None = None,
        category: Ids | None = None,
        only: Ids | None = None,
        exclude: Ids | None = None,
        new_only: bool = False,
        explain: bool = False,
        next_category: bool = False,
        next_region: bool = False,
        **reading: Any,
    ) -> Answer:
        """Where someone will go next.

        Args:
            user: An id from the log. An unknown one is answered from `history` alone.
            history: Check-ins to add to the user's: (poi, time) pairs, dicts, POI ids oldest first,
                a data frame or a file.
            at: The time of the request, or "now". Only check-ins up to then count.
            k: The most places to return.
            near: Latitude and longitude; only places `within_km` of it are offered.
            within_km: The radius around `near`.
            category: Offer only this category, or these, in any letter case.
            only: Offer only these POIs.
            exclude: Never offer these POIs.
            new_only: Offer only places that are not in the history.
            explain: Give the reasons for each place.
            next_category: Also give the `k` likeliest next categories. MCMG predicts them.
            next_region: Likewise for regions.
            **reading: How to read `history`, as for `nextpoi.read`. `timezone` and `utc` also
                apply to `at`.
        """
        for key in reading.keys() - ReadOptions.model_fields:
            known = "user", "history", *OneRequest.model_fields, *ReadOptions.model_fields
            raise unknown_name("keyword", key, known)
        request = OneRequest(
            at=at,
            k=k,
            near=near,
            within_km=within_km,
            category=category,
            only=only,
            exclude=exclude,
            new_only=new_only,
            explain=explain,
            next_category=next_category,
            next_region=next_region,
        )
        asked = self._maker.ask(user, history, request, ReadOptions(**reading))
        [answer] = answer_all(self.model, self._maker, [asked])
        if isinstance(answer, Exception):
            raise answer
        return answer

    def recommend_all(
        self,
        *,
        timezone: str | None = None,
        utc: bool = False,
        time_format: str | None = None,
        progress: bool = True,
        **asked: Any,
    ) -> pl.DataFrame:
        """Every user's next places: user, rank, poi, score and what describes the place.

        Takes `at`, `k`, `explain` and the filters of `recommend`.
        """
        self._check_has_histories()
        notes: list[str] = []
        options = ReadOptions(timezone=timezone, utc=utc, time_format=time_format)
        request, display = Request(**asked), Progress(progress)
        queries = self._maker.queries(request, Histories.of_everyone(self.log), options, notes)
        for note in notes:
            display.say(note)
        return answers_as_frame(self.model, self.log, queries, request.explain, display)

    def update(self, checkins: Any, *, pois: Any = None, **reading: Any) -> Updated:
        """Take in new check-ins, users and places, with no retraining. `save` makes it last.

        Each (user, place, instant) keeps the larger of its two multiplicities, so sending the same
        check-ins twice changes nothing.

        Args:
            checkins: A log, or anything that `nextpoi.read` reads.
            pois: A table of places, which also corrects those that the model has.
            **reading: How to read them, as for `nextpoi.read`.
        """
        self._check_has_histories()
        if not isinstance(checkins, Log):
            sent, listed, deletions = read_update(checkins, ReadOptions(**reading), pois, self.log)
        elif pois is None and not reading:
            sent, listed, deletions = checkins, None, checkins.source.deletions
        else:
            raise OptionError("This log has been read already. Give its options to nextpoi.read.")
        notes: list[str] = []
        if sent is not None:
            check_same_clock(sent, self.training.zoneless_as)
            notes += sent.source.notes
        if gone := deleted_users(self.log, deletions, sent):
            self.remove(gone)
            notes.append(f"Removed {len(gone):,} users whom the store has deleted.")
        before = self.log.sizes()
        notes += self._apply(adding(self.log, sent, listed, is_home), "stay as trained")
        if listed and (unvisited := sum(poi not in self.log.places.ids for poi in listed.ids)):
            notes.append(f"Left out {unvisited:,} listed places that have no check-in yet.")
        added, users, places = (self.log.sizes()[key] - before[key] for key in before)
        return Updated(added, len(sent or ()) - added, users, places, notes)

    def forget(self, user: str | int) -> Forgotten:
        """Remove a user's history, their share of the counts, and places that only they visited."""
        number, before = self.log.users.number(cell_text(user)), self.log.sizes()
        if number == UNKNOWN:
            raise OptionError(f"User {cell_text(user)!r} is not in the model. Check the id.")
        notes = self.remove([number])
        checkins, _, places = (before[key] - self.log.sizes()[key] for key in before)
        return Forgotten(
            checkins,
            places,
            [*notes, "Your log, any live store and other copies of the model still hold them."],
        )

    def remove(self, users: list[int]) -> list[str]:
        """As `forget`, by number."""
        if len(users) == self.log.users.count_in_use():
            raise DataError("That would remove the model's only users. Delete the model instead.")
        return self._apply(removing(self.log, users), "were fitted with this user and stay")

    def _apply(self, change: Change, fate: str) -> list[str]:
        self.model.update(change)
        self._serve(change.after)
        if self.model.learned is None:
            return []
        return [f"Until retraining, these {fate}: {self.model.name}'s {self.model.learned}."]

    def _check_has_histories(self) -> None:
        if not self.training.has_histories:
            raise OptionError(
                "This model was saved without histories, so it has no users. Give it a history to "
                "recommend from, or use the model that has them."
            )

    def share(self, path: StrPath) -> "Recommender":
        """Write a copy with no user, check-in or private place, and return it.

        It answers from the history sent with a request, and cannot be updated.
        """
        copy = self
        if self.training.has_histories:
            change, model = without_histories(self.log, self.public), deepcopy(self.model)
            model.drop_histories(change)
            record = replace(self.training, has_histories=False, notes=[])
            copy = Recommender(model, change.after, record)
        copy.save(path)
        return copy

    def save(self, path: StrPath) -> None:
        """Write one file that holds everything, the users' histories included."""
        manifest = {
            "written_by": version("nextpoi"),
            "model": self.model.name,
            "built_in": is_built_in(self.model),
            "options": self.model.options.model_dump(mode="json"),
            "training": asdict(self.training),
        }
        write_model_file(path, manifest, self.log, _checked_state(self.model))

    @classmethod
    def load(cls, path: StrPath, device: str, own: Model | type[Model] | None) -> "Recommender":
        manifest, log, state = read_model_file(path)
        name = manifest["model"]
        if own is None and not (manifest["built_in"] and name in MODELS):
            raise FileError(
                f"{path} holds a model named {name!r}, which is not built in. Upgrade nextpoi or, "
                "if it is your own, pass its class: nextpoi.load(path, model=YourModel)."
            )
        if own is not None and own.name != name:
            raise FileError(f"{path} holds {name!r}, not {own.name!r}. Pass that model's class.")
        [model] = make_models(
            [own() if isinstance(own, type) else own or name], {name: manifest["options"]}
        )
        model.restore(state, device)
        model.attach(log)
        return cls(model, log, TrainingRecord(**manifest["training"]))
