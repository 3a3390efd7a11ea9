"""One thread owns the served model, and answers whatever has queued up as one batch."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pydantic_core import to_json

from nextpoi.api import load
from nextpoi.errors import NextPoiError, StoreError
from nextpoi.files import expanded, store_beside
from nextpoi.reading.table import cell_text
from nextpoi.recommender.answering import answer_all
from nextpoi.recommender.live import Live
from nextpoi.recommender.requests import Asked, OneRequest
from nextpoi.server.schemas import Question, Visit
from nextpoi.server.settings import ServerSettings
from nextpoi.store import Store

Result = TypeVar("Result")
Outcome = bytes | Exception  # an answer as JSON, or why there is none

_SECONDS_BETWEEN_LOOKS = 0.5
_LARGEST_BATCH = 64
_ANSWERS_KEPT, _LONGEST_KEPT = 10_000, 4096
_log = logging.getLogger("nextpoi")


class Engine:
    def __init__(self, settings: ServerSettings) -> None:
        self._settings, self._file = settings, expanded(settings.model)
        self._seen, recommender = self._signature(), load(settings.model, device=settings.device)
        self.store = Store(settings.store or store_beside(self._file), create=True)
        self.live = _warmed(Live(recommender, self.store))
        self.refused: str | None = None
        self._thread, self._stopping = ThreadPoolExecutor(1), threading.Event()
        self._waiting: list[tuple[Question, asyncio.Future[Outcome]]] = []
        self._draining: asyncio.Task[None] | None = None
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.shutdown()
        self.store.close()

    async def run(self, work: Callable[[Live], Result]) -> Result:
        """With everything that was stored before this call taken in."""

        def caught_up() -> Result:
            live = self.live
            live.catch_up()
            return work(live)

        return await asyncio.get_running_loop().run_in_executor(self._thread, caught_up)

    def ask(self, question: Question) -> "asyncio.Future[Outcome]":
        self._waiting.append((question, future := asyncio.get_running_loop().create_future()))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while batch := self._waiting[:_LARGEST_BATCH]:
            del self._waiting[: len(batch)]
            questions = [question for question, _ in batch]
            try:
                outcomes = await self.run(lambda live, own=questions: _answer(live, own))  # type: ignore[misc]
            except Exception as error:
                outcomes = [error] * len(batch)
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if not future.done():  # its client may have left
                    future.set_result(outcome)

    def _signature(self) -> tuple[int, ...] | None:
        try:
            found = self._file.stat()
        except OSError:
            return None
        return found.st_ino, found.st_mtime_ns, found.st_size

    def _watch(self) -> None:
        """A new model file is made ready here, while the old one goes on serving."""
        while not self._stopping.wait(_SECONDS_BETWEEN_LOOKS):
            if (signature := self._signature()) == self._seen:
                continue
            try:
                recommender = load(self._settings.model, device=self._settings.device)
                self.live, self.refused = _warmed(Live(recommender, self.store)), None
                _log.info("Took up the new model file.")
            except StoreError:
                continue  # the file is not to blame, so it is tried again
            except Exception as error:
                self.refused = (
                    str(error) if isinstance(error, NextPoiError) else type(error).__name__
                )
                _log.warning("Still serving the old model: %s", self.refused)
            self._seen = signature


def _warmed(live: Live) -> Live:
    """Compiles the kernels, and shows that the model answers, before any request waits on it."""
    log = live.recommender.log
    visit = Visit(poi=log.places.ids[log.checkins.poi[0]], time="2020-01-01T00:00Z")
    trials = (
        Question(history=[visit]),
        Question(history=[visit], at="2020-01-02T00:00", only=[visit.poi]),
    )
    for outcome in _answer(live, [*trials]):
        if isinstance(outcome, Exception):
            raise outcome
    return live


def _asked(live: Live, question: Question) -> Asked | Exception:
    given: dict[str, Any] = {
        k: getattr(question, k) for k in question.model_fields_set & _OF_A_REQUEST
    }
    history = question.history and [
        v.record() if isinstance(v, Visit) else v for v in question.history
    ]
    try:
        return live.maker.ask(question.user, history, OneRequest(**given), question.reading())
    except Exception as error:  # whatever it is, the batch's other requests are not to blame
        return error


_OF_A_REQUEST = set(OneRequest.model_fields)


def _key(live: Live, question: Question) -> tuple[int, str] | None:
    """A question about a user alone has the same answer until they check in again."""
    if question.user is None or question.history or question.at is not None:
        return None
    return live.pasts.live_checkins(cell_text(question.user)), question.model_dump_json(
        exclude_unset=True
    )


def _answer(live: Live, questions: list[Question]) -> list[Outcome]:
    keys, kept = [_key(live, question) for question in questions], live.kept_answers
    asked = [kept.get(key) or _asked(live, q) for key, q in zip(keys, questions, strict=True)]
    fresh = iter(
        answer_all(live.recommender.model, live.maker, [a for a in asked if isinstance(a, Asked)])
    )
    answers = (next(fresh) if isinstance(a, Asked) else a for a in asked)
    outcomes = [a if isinstance(a, bytes | Exception) else to_json(a) for a in answers]
    for key, outcome in zip(keys, outcomes, strict=True):
        if key and isinstance(outcome, bytes) and len(key[1]) + len(outcome) < _LONGEST_KEPT:
            kept[key] = outcome
            if len(kept) > _ANSWERS_KEPT:
                kept.popitem(last=False)
    return outcomes
