"""What the service tells of places and users. A private place is shown only with its visitor."""

from datetime import timedelta, timezone
from itertools import islice

import numpy as np

from nextpoi.data.arrays import UNKNOWN
from nextpoi.data.clock import to_datetime, to_iso
from nextpoi.data.places import Places
from nextpoi.models.contract import Model
from nextpoi.recommender.live import Live
from nextpoi.server import schemas


def _place(places: Places, poi: int) -> schemas.Place:
    lat, lon = places.position(poi)
    return schemas.Place(
        poi=places.ids[poi], name=places.name[poi], category=places.category[poi], lat=lat, lon=lon
    )


def place(live: Live, poi: str, user: str | None) -> schemas.Place | None:
    places, public = live.pasts.places(user), live.maker.public
    if (number := places.ids.number(poi)) == UNKNOWN:
        return None
    is_shown = (number < len(public) and public[number]) or number in live.pasts.rows(user).poi
    return _place(places, number) if is_shown else None


def public_places(live: Live, text: str, limit: int) -> schemas.Places:
    """The most visited first."""
    log, text = live.recommender.log, text.casefold()
    places, shown = log.places, live.maker.public

    def has_text(label: str) -> bool:
        return text in label.casefold()

    if text:
        found = places.name.matches(has_text) | places.category.matches(has_text)
        shown = shown & (found | np.fromiter(map(has_text, places.ids), bool))
    order = log.derived("by check-ins", lambda: np.argsort(-log.poi_counts(), kind="stable"))
    return schemas.Places(
        pois=[_place(places, poi) for poi in order[shown[order]][:limit].tolist()]
    )


def users(live: Live, prefix: str, limit: int) -> schemas.Users:
    return schemas.Users(
        users=[*islice((u for u in live.pasts.users() if u.startswith(prefix)), limit)]
    )


def history(live: Live, user: str, limit: int) -> schemas.History | None:
    if not len(rows := live.pasts.rows(user)):
        return None
    latest, places = rows[slice(-limit, None)], live.pasts.places(user)
    steps = [
        schemas.Step(
            **vars(_place(places, poi)),
            time=to_datetime(time).astimezone(timezone(timedelta(minutes=offset))).isoformat(),
        )
        for poi, time, offset in zip(
            latest.poi.tolist(), latest.time.tolist(), latest.offset_min.tolist(), strict=True
        )
    ]
    return schemas.History(history=steps, length=len(rows))


def about(live: Live, tiles: str | None, refused: str | None) -> schemas.About:
    model = live.recommender.model
    return schemas.About(
        model=model.name,
        **live.recommender.log.sizes(),
        last_checkin=to_iso(live.maker.last_checkin),
        explains=type(model).explain is not Model.explain,
        tiles=tiles,
        refused=refused,
    )
