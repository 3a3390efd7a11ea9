import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import httpx
import pytest

import nextpoi
from nextpoi.cli.app import run
from nextpoi.errors import FileError
from nextpoi.store import Store
from tests.server.servers import Server, eventually
from tests.server.test_routes import visit
from tests.support import make_log, train


def test_no_acknowledged_checkin_is_lost_to_sigkill(model_file, store):
    acknowledged = []

    def write(user):
        with suppress(httpx.TransportError):
            for number in count():
                assert server.send(visit(user, f"{user}-{number}", 1)).status_code == 200
                acknowledged.append(f"{user}-{number}")

    with Server(model_file, "--store", store) as server, ThreadPoolExecutor(4) as pool:
        writers = pool.map(write, "abcd")
        eventually(lambda: len(acknowledged) > 100)
        server.process.kill()
        list(writers)
    with Server(model_file, "--store", store) as server:
        held = [poi for user in "abcd" for poi in server.trail(user)]
        assert set(acknowledged) <= set(held)
        assert len(held) == len(set(held)) <= len(acknowledged) + 4
        assert "hunter2" not in server.log


def test_a_deleted_user_stays_deleted_everywhere(model_file, store, city, tmp_path):
    with Server(model_file, "--store", store) as server:
        server.send(visit("u1", "hideout", 1, lat=1.5, lon=2.5), visit("zoe", "p1", 1))
        held = len(server.trail("u1"))
        assert server.delete("/v1/users/u1").json()["removed_checkins"] == held
        answers = [server.ask(user=user) for user in ("u1", "u2")]
        assert (answers[0]["history_length"], answers[0]["unknown_user"]) == (0, True)
        assert not any(b"hideout" in file.read_bytes() for file in tmp_path.glob("live.db*"))
    with Server(model_file, "--store", store) as server:
        assert [server.ask(user=user) for user in ("u1", "u2")] == answers
        assert "u1" not in server.get("/v1/users?limit=1000").json()["users"]
        server.send(visit("u1", "p2", 2))
        assert server.trail("u1") == ["p2"]

        nextpoi.write(city, tmp_path / "export.csv")
        command = ["train", str(tmp_path / "export.csv"), store, "--model", "recent"]
        assert run([*command, "-o", str(tmp_path / "retrained")]) == 0
        assert run(["update", str(model_file), store]) == 0
        for model in map(nextpoi.load, (model_file, tmp_path / "retrained")):
            assert [model.recommend(user).history_length for user in ("u1", "zoe")] == [1, 1]
        assert nextpoi.load(model_file).update(store).added_checkins == 0
        eventually(lambda: "Took up" in server.log)
        assert (server.trail("u1"), server.trail("zoe")) == (["p2"], ["p1"])


def test_a_deletion_holds_whatever_the_dates_and_spares_other_visitors(tmp_path):
    rows = [("ann", "cabin", 600_000), ("bob", "pub", 0)]
    train(make_log(rows, {"cabin": {"lat": 1.5, "lon": 2.5}}), "recent").save(tmp_path / "model")
    with Server(tmp_path / "model") as server:
        server.send(visit("bob", "cabin", 1))
        assert server.ask(user="ann")["history_length"] == 1
        server.delete("/v1/users/ann")
        assert server.ask(user="ann")["history_length"] == 0
        assert server.trail("bob") == ["pub", "cabin"]
        assert server.get("/v1/pois/cabin?user=bob").json()["lat"] is None


def test_workers_share_a_store(model_file, store):
    def fresh(method, path, **more):
        return httpx.request(method, server.url + path, timeout=60, trust_env=False, **more)

    with (
        Server(model_file, "--store", store, "--workers", "2") as server,
        ThreadPoolExecutor(8) as pool,
    ):
        body = {"checkins": [visit("zoe", "p1", 1)]}
        added = pool.map(
            lambda _: fresh("POST", "/v1/checkins", json=body).json()["added_checkins"], range(16)
        )
        assert sum(added) == 1
        assert set(
            pool.map(lambda _: fresh("GET", "/v1/users/zoe").json()["length"], range(16))
        ) == {1}
        assert "nextpoi_checkins_total 1.0" in server.get("/metrics").text


@pytest.mark.skipif(
    not hasattr(resource, "prlimit"), reason="needs Linux, to limit a running process"
)
def test_a_full_disk_or_a_lost_file_is_never_acknowledged(model_file, tmp_path):
    with Server(model_file, "--store", tmp_path / "live.db") as server:
        unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (150_000, unlimited[1]))
        statuses = [server.send(visit("zoe", f"n{n}", 1)).status_code for n in range(20)]
        assert set(statuses) == {200, 503}
        kept = [f"n{n}" for n, status in enumerate(statuses) if status == 200]
        assert server.trail("zoe") == kept
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)

        (tmp_path / "live.db").rename(tmp_path / "away")
        assert server.send(visit("zoe", "lost", 2)).status_code == 503
        (tmp_path / "away").rename(tmp_path / "live.db")
        assert server.send(visit("zoe", "later", 3)).status_code == 200
        assert server.trail("zoe") == [*kept, "later"]


def test_service_resumes_after_a_lost_database(model_file, database):
    with Server(model_file, "--store", database.new_url()) as server:
        assert server.send(visit("zoe", "p1", 1)).status_code == 200
        database.crash()
        try:
            assert server.send(visit("zoe", "p2", 2)).status_code == 503
            assert server.post("/v1/recommend", json={"user": "zoe"}).status_code == 503
            assert server.get("/healthz").status_code == 503
        finally:
            database.start()
        assert server.send(visit("zoe", "p3", 3)).status_code == 200
        assert server.trail("zoe") == ["p1", "p3"]


def test_a_newer_or_foreign_file_is_refused_and_left_alone(tmp_path, model_file):
    def change(name, statement):
        with closing(sqlite3.connect(tmp_path / name)) as db, db:
            db.execute(statement)

    Store(tmp_path / "newer", create=True).close()
    change("newer", "UPDATE nextpoi_meta SET schema_version = 99")
    change("foreign", "CREATE TABLE mine (a)")
    for path, cause in {
        "newer": "Upgrade",
        "foreign": "not a nextpoi store",
        model_file: "not a database",
    }.items():
        before = Path(tmp_path, path).read_bytes()
        with pytest.raises(FileError, match=cause):
            Store(tmp_path / path, create=True)
        assert Path(tmp_path, path).read_bytes() == before


def test_an_old_export_does_not_bring_a_deleted_user_back(model_file, city, tmp_path):
    nextpoi.write(city, export := str(tmp_path / "export.csv"))
    with Server(model_file) as server:
        server.delete("/v1/users/u3")
    for command in (
        ["update", str(model_file), export],
        ["train", export, "--model", "recent", "-o", str(model_file)],
    ):
        assert run(command) == 0
        assert {*nextpoi.load(model_file).log.users} - {""} == {*city.users} - {"u3"}
