import pytest

from nextpoi.data.log import Part
from nextpoi.errors import DataError, OptionError
from nextpoi.evaluation.protocols import Daily, GetNext, PerUser, Timeline, make_protocol
from tests.support import evaluate, make_log, rows_of, walks


def targets(split, part):
    log = split.log
    return [log.places.ids[poi] for poi in log.checkins.poi[split.targets(part)]]


def test_timeline_cuts_all_rows_by_time_with_ties_in_file_order():
    rows = [("late", "z", 9), *(("u", f"p{n}", 0) for n in range(8)), ("late", "y", 0)]
    split = Timeline().split(make_log(rows))
    assert list(split.train.users) == ["u"]
    assert targets(split, Part.VALIDATION) == []  # a user's first check-in is never a target
    assert targets(split, Part.TEST) == ["z"]
    assert len(split.train_targets) == 7


def test_training_users_and_places_come_first_with_the_same_numbers(city):
    split = Timeline().split(city)
    assert len(split.train.places) < len(split.log.places)
    assert list(split.train.places.ids) == list(split.log.places.ids)[: len(split.train.places)]
    trains = split.part == Part.TRAIN
    assert (split.train.checkins.poi == split.log.checkins.poi[trains]).all()
    assert (split.train.user == split.log.user[trains]).all()
    assert rows_of(split.train) == rows_of(city)[: len(city) * 8 // 10]


def test_per_user_filters_places_and_then_users_once_each():
    split = PerUser().split(walks({"kept": "aaxaaaaaabb", "gone": "bbbyy"}))
    assert [stage["checkins"] for stage in split.stages.values()] == [16, 13, 10]
    assert (targets(split, Part.VALIDATION), targets(split, Part.TEST)) == (["b"], ["b"])


def test_the_distinct_places_threshold():
    protocol = PerUser(min_poi_checkins=1, min_user_pois=3)
    assert list(protocol.split(walks({"u": "aaaab", "v": "aaabc"})).log.users) == ["v"]


def test_daily_uses_local_days_and_skips_each_days_first_row():
    # At UTC+9, the 14th and 16th hours of a UTC day fall on different local days.
    hours = [13, 14, 16, 17, 18, 50, 70, 71]
    rows = [("u", poi, hour) for poi, hour in zip("abcdefgh", hours, strict=True)]
    split = Daily().split(make_log([*rows, ("v", "a", 0), ("v", "b", 1)], timezone="Asia/Tokyo"))
    assert [targets(split, part) for part in Part] == [["b"], ["d", "e"], ["h"]]
    assert len(split.train_targets) == 1


def test_getnext_scores_the_last_row_of_each_trajectory_if_its_place_is_known():
    trips = ["abab", "aba", "ab", *["aaa"] * 6, "bab", "abz"]
    rows = [
        ("u", p, 100 * n + 24 * step) for n, trip in enumerate(trips) for step, p in enumerate(trip)
    ]
    split = GetNext(min_poi_checkins=1).split(make_log(rows))
    assert len(split.log) == 31
    assert (targets(split, Part.VALIDATION), targets(split, Part.TEST)) == (["a"], ["b"])


def test_getnext_takes_a_files_own_split_and_trajectories():
    parts = ["train", "train", "Valid", "val", "test", "test"]
    rows = [
        (user, poi, hour, part, trip)
        for user in "uv"
        for hour, (poi, part, trip) in enumerate(zip("ababba", parts, "112233", strict=True))
    ]
    split = GetNext().split(make_log(rows, extra=["split", "trajectory"]))
    assert (targets(split, Part.VALIDATION), targets(split, Part.TEST)) == (["b", "b"], ["a", "a"])


@pytest.mark.parametrize("protocol", ["timeline", "per-user", "daily", "getnext"])
def test_a_log_too_small_to_split(protocol):
    with pytest.raises(DataError, match="too small to split"):
        evaluate(walks({"u": "a", "v": "b"}), "popular", protocol=protocol)


def test_an_unknown_threshold_is_refused():
    with pytest.raises(OptionError, match="Unknown option 'gap_hours'"):
        make_protocol("per-user", {"gap_hours": 3})
