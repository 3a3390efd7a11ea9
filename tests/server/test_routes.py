from concurrent.futures import ThreadPoolExecutor

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings

from nextpoi.cli.app import run
from tests.server.servers import Server, eventually
from tests.support import train

TOKEN = "a-token-for-these-tests"
QUESTIONS = [
    {"user": "u1"},
    {"user": "u2", "at": "2024-06-01T08:10+09:00", "k": 3, "explain": True},
    {"user": "u3", "at": "2024-06-01 08:10", "new_only": True, "exclude": ["p1", "p2"]},
    {"user": "u4", "near": [36.3, 139.4], "within_km": 5, "only": ["p1", "p2", "p3", "moon"]},
    {"user": "stranger", "category": "Café"},
    {"history": ["p5", "p9"]},
    {
        "user": "u5",
        "history": [{"poi": "fair", "time": "2025-01-02 10:00", "lat": 36.3, "lon": 139.4}],
    },
    {"user": "u6"},
]


def visit(user, poi, hour, **more):
    return {"user": user, "poi": poi, "time": f"2025-02-01T{hour:02}:00+09:00", **more}


def test_http_and_python_agree_singly_and_in_a_batch(server, ranker):
    expected = [ranker.recommend(**question).to_dict() for question in QUESTIONS]
    assert [server.ask(**question) for question in QUESTIONS] == expected
    mistaken = {"user": "u1", "next_region": True}
    *found, problem = server.post(
        "/v1/recommend/batch", json={"requests": [*QUESTIONS, mistaken]}
    ).json()["results"]
    assert found == expected
    assert "does not predict the next region" in problem["detail"]


def test_a_checkin_counts_at_once_and_only_for_its_user(server, ranker):
    before, others = server.ask(user="u10"), server.ask(user="u11")
    sent = [visit("u10", "p7", 9), visit("u10", "kiosk", 10, lat=36.3, lon=139.4, category="Shop")]
    assert server.send(*sent).json()["added_checkins"] == 2
    after = server.ask(user="u10")
    assert before != after
    assert after["recommendations"] == ranker.recommend("u10", sent).to_dict()["recommendations"]
    assert server.ask(user="u11") == others
    assert server.ask(user="u10", only="kiosk")["recommendations"][0]["category"] == "Shop"
    assert not server.ask(user="u11", only="kiosk")["recommendations"]
    assert [server.get(f"/v1/pois/kiosk?user={u}").status_code for u in ("u10", "u11")] == [
        200,
        404,
    ]


def test_what_a_user_says_of_a_new_place_is_theirs_alone(server):
    server.send(visit("ann", "home", 1, lat=35.1, lon=139.1, name="Ann's"), visit("bob", "home", 1))
    server.send(visit("cy", "home", 1, lat=35.2, lon=139.2))
    shown = [
        server.ask(user=user, only="home")["recommendations"][0] for user in ("ann", "bob", "cy")
    ]
    assert [(place["lat"], place["name"]) for place in shown] == [
        (35.1, "Ann's"),
        (None, None),
        (35.2, None),
    ]


def test_a_local_time_follows_its_own_users_coordinates(server):
    sent = [
        {"user": user, "poi": "flat", "time": "2025-01-06T08:00", "lat": lat, "lon": lon}
        for user, lat, lon in (("di", 35.7, 139.7), ("ed", 48.85, 2.35))
    ]
    assert [server.send(*batch).json()["added_checkins"] for batch in (sent, sent[1:])] == [2, 0]
    [step] = server.get("/v1/users/ed").json()["history"]
    assert (step["poi"], step["time"]) == ("flat", "2025-01-06T08:00:00+01:00")


def test_retries_count_once_and_late_checkins_fall_into_order(server):
    sent = [visit("zoe", "p3", 12, id="a"), visit("zoe", "p1", 8), visit("yan", "p1", 8, id="a")]
    assert server.send(*sent).json()["added_checkins"] == 3
    again = server.send(
        visit("zoe", "p3", 13, id="a"), visit("zoe", "p3", 12), sent[1], visit("zoe", "p2", 10)
    )
    assert (again.json()["added_checkins"], again.json()["already_held"]) == (1, 3)
    assert server.send(visit("zoe", "p4", 14), visit("zoe", "", 15)).status_code == 422
    assert server.trail("zoe") == ["p1", "p2", "p3"]
    local = server.send({"user": "zoe", "poi": "p4", "time": "2025-02-01 14:00"})
    assert "read as local" in local.json()["notes"][0]
    assert server.get("/v1/users/zoe").json()["history"][-1]["time"] == "2025-02-01T14:00:00+09:00"


def test_an_id_used_for_two_places_is_refused_and_not_taken_for_a_retry(server):
    assert server.send(visit("ida", "p1", 8, id="a")).is_success
    for second in ("a", "b"):
        refused = server.send(visit("ida", "p2", 9, id="b"), visit("ida", "p3", 10, id=second))
        assert refused.status_code == 422
        assert f"Check-in 2 has the id '{second}'" in refused.json()["detail"]
    assert server.trail("ida") == ["p1"]


def test_private_places_are_not_listed(server, ranker):
    listed = {place["poi"] for place in server.get("/v1/pois?limit=1000").json()["pois"]}
    assert listed == {
        poi for poi, public in zip(ranker.log.places.ids, ranker.public, strict=True) if public
    }
    assert (
        server.get(f"/v1/pois/{ranker.log.places.ids[ranker.public.argmin()]}").status_code == 404
    )


def test_many_clients_each_get_their_own(server):
    def client(number):
        for hour in range(4):
            assert server.send(visit(f"c{number}", f"own{number}", hour)).status_code == 200
            found = server.ask(user=f"c{number}", k=50)
            assert (found["history_length"], found["unknown_pois"]) == (hour + 1, [f"own{number}"])
            assert {p["poi"] for p in found["recommendations"] if "own" in p["poi"]} <= {
                f"own{number}"
            }

    with ThreadPoolExecutor(64) as pool:
        list(pool.map(client, range(64)))


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("recommend", {}, 422),
        ("recommend", {"user": "u1", "k": 1001}, 422),
        ("recommend", {"user": "u1", "kk": 1}, 422),
        ("recommend", {"history": ["p1"] * 5001}, 422),
        ("recommend", {"user": "u1", "at": "03/04/2024"}, 422),
        ("recommend", {"user": "x" * 2_000_000}, 413),
        ("recommend/batch", {"requests": [{"user": "u1"}] * 257}, 422),
        ("checkins", {"checkins": [visit("u", "p", 1)] * 1001}, 422),
        ("checkins", {"checkins": [visit("a\nb", "p", 1)]}, 422),
        ("checkins", {"checkins": [visit("u", "1.23E+15", 1)]}, 422),
        ("checkins", {"checkins": [visit("u\0", "p", 1)]}, 422),
    ],
)
def test_mistakes_and_limits(server, path, body, status):
    response = server.post(f"/v1/{path}", json=body)
    assert (response.status_code, type(response.json()["detail"])) == (status, str)


def test_a_body_of_unstated_length_has_the_same_limit(server):
    chunks = (b" " * 100_000 for _ in range(11))
    response = server.post(
        "/v1/recommend", content=chunks, headers={"content-type": "application/json"}
    )
    assert response.status_code == 413


def test_other_hosts_and_origins_are_refused(server):
    assert server.get("/v1/users", headers={"host": "elsewhere.test"}).status_code == 400
    response = server.delete("/v1/users/u1", headers={"origin": "http://elsewhere.test"})
    assert response.status_code == 403
    assert not any(name.startswith("access-control") for name in response.headers)


def test_logs_and_metrics_name_no_one(server):
    server.get("/v1/users/u42"), server.get("/v1/pois/p17"), server.get("/p17")
    eventually(lambda: "GET other 404" in server.log)
    metrics = server.get("/metrics").text
    assert 'nextpoi_request_seconds_count{route="/v1/users/{user:path}",status="200"}' in metrics
    assert not any(word in metrics + server.log.partition("\n")[2] for word in ("u42", "p17"))


def test_generated_requests_find_no_server_error(server):
    schema = schemathesis.openapi.from_dict(server.get("/openapi.json").json())
    for operation in (found.ok() for found in schema.get_all_operations()):
        for mode in schemathesis.GenerationMode:

            @settings(
                max_examples=25, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
            )
            @given(operation.as_strategy(generation_mode=mode))
            def check(case):
                assert case.call(base_url=server.url).status_code < 500, server.log[-2000:]

            if mode.is_positive or operation.method.lower() == "post":
                check()


def test_a_token_guards_every_route_with_data(model_file, capsys):
    assert run(["serve", str(model_file), "--host", "0.0.0.0"]) == 2
    assert "NEXTPOI_TOKEN" in capsys.readouterr().err
    with Server(model_file, NEXTPOI_TOKEN=TOKEN) as server:
        paths = server.get("/openapi.json").json()["paths"]
        routes = [(path, method) for path in paths if path != "/healthz" for method in paths[path]]
        for path, method in routes:
            for given_token in ("", "Bearer wrong"):
                assert (
                    server.client.request(
                        method, path, headers={"authorization": given_token}
                    ).status_code
                    == 401
                )
        assert server.get("/healthz").status_code == server.get("/").status_code == 200
        server.client.headers["authorization"] = f"Bearer {TOKEN}"
        assert server.ask(user="u1")["recommendations"]
        assert {
            file.stat().st_mode & 0o777 for file in model_file.parent.glob("city.nextpoi*")
        } == {0o600}


def test_a_new_model_is_taken_up_and_a_bad_one_is_refused(model_file, city):
    def about():
        return server.get("/v1/model").json()

    def keep_asking():
        while about()["model"] != "popular":
            assert server.ask(user="zoe")["history_length"] == 1

    with Server(model_file) as server, ThreadPoolExecutor(2) as pool:
        server.send(visit("zoe", "p1", 1))
        asking = pool.submit(keep_asking)
        model_file.write_bytes(model_file.read_bytes()[:5000])
        assert "cut off" in eventually(lambda: about()["refused"])
        train(city, "popular").save(model_file)
        asking.result(60)
        assert (about()["refused"], server.trail("zoe")) == (None, ["p1"])


def test_a_message_names_the_bodys_fields(server):
    refused = server.post("/v1/recommend", json={"user": "u1", "within_km": 2}).json()
    assert refused["detail"].startswith("`near` and `within_km` go together")


def test_a_request_can_be_written_as_in_python(server):
    visit, asked = ("p3", "2026-01-01T08:00Z"), {"user": "u9", "within_km": 2}
    usual = server.ask(**asked, near=[36.3, 139.4], history=[{"poi": visit[0], "time": visit[1]}])
    for near in ("36.3,139.4", {"lat": 36.3, "lon": 139.4}):
        assert server.ask(**asked, near=near, history=[visit]) == usual
    later = [visit, ("p4", "2098-01-01T08:00Z")]
    assert server.ask(history=later, at="now")["history_length"] == 1
    assert (
        "Did you mean `user`" in server.post("/v1/recommend", json={"user_id": 1}).json()["detail"]
    )
