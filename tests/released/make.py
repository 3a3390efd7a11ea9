"""Write the files that later releases must open: python -m tests.released.make FOLDER

Run it once for each new format, into a new folder. Never write an existing one again.
"""

import json
import sys
import zlib
from contextlib import closing
from pathlib import Path

import nextpoi
from nextpoi.models.registry import MODELS
from nextpoi.store import Store, Visit
from tests.support import quick, rows_of, train

ASKED = {"user": "u1", "at": "2025-01-06T08:10+09:00", "k": 5}
WIDTHS = ("dim", "hidden", "category_dim", "user_dim", "bottleneck")


def tiny(name):
    return {key: 4 for key in WIDTHS if key in dict(quick(name).options)}


def contents(file):
    """What a user can see of a model file or a store, as JSON."""
    if file.suffix == ".sqlite":
        log = nextpoi.read(file)
        found = {"deletions": sorted(log.source.deletions)}
    else:
        log = (model := nextpoi.load(file)).log
        answer = model.recommend(**ASKED, history=[("p3", "2025-01-06T07:00+09:00")])
        found = {"scores": {place.poi: place.score for place in answer}}
    rows = json.dumps(rows_of(log), default=str, ensure_ascii=False).encode()
    return found | {"checkins": len(log), "crc32": zlib.crc32(rows)}


def make(folder):
    folder.mkdir()
    log = nextpoi.simulate(150, users=6, pois=20)
    for name in MODELS:
        model = train(log, quick(name), options=tiny(name), min_visitors=2)
        model.save(folder / f"{name}.nextpoi")
        if name == "ranker":
            model.share(folder / "ranker-shared.nextpoi")
            model.forget("u2")
            model.save(folder / "ranker-after-forget.nextpoi")
    moment = int(log.checkins.time.max())
    visits = [
        Visit("u1", "p3", moment + 1, 540, "Asia/Tokyo"),
        Visit("u2", "p4", moment + 2, 540, "Asia/Tokyo"),
        Visit("new", "kiosk", moment + 3, 540, "Asia/Tokyo", 36.3, 139.4, "Café", "Kiosk 1"),
    ]
    with closing(Store(folder / "live.sqlite", create=True)) as store:
        store.add(visits, ["first", None, None])
        store.delete("u2")
    expected = {file.name: contents(file) for file in sorted(folder.iterdir())}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
