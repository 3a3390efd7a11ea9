"""The simulated logs, by name."""

import sys

import numpy as np
import polars as pl

import nextpoi
from nextpoi.reading.writing import log_to_frame


def city(checkins, users=None, pois=None):
    return log_to_frame(nextpoi.simulate(checkins, users, pois)).drop("name")


def downtown():
    """12,000 places within about 500 m of one spot, so that all are neighbours."""
    closer = (pl.col(axis).mean() + (pl.col(axis) - pl.col(axis).mean()) / 20 for axis in AXES)
    return city(300_000).with_columns(closer)


def one_heavy_user():
    frame = city(200_000)
    return frame.with_columns(frame["user"].cast(str).scatter(np.arange(0, len(frame), 2), "u1"))


def three_each():
    """Each person's check-ins are dealt out in threes."""
    frame = city(3_000_000).sort("user", "time")
    return frame.with_columns(user="u" + (pl.int_range(len(frame)) // 3).cast(str)).sort("time")


AXES = ("lat", "lon")
SHAPES = {
    "10k": lambda: city(10_000, pois=1000),
    "1m": lambda: city(1_000_000, pois=100_000),
    "10m": lambda: city(10_000_000, pois=1_000_000),
    "downtown": downtown,
    "heavy-user": one_heavy_user,
    "three-each": three_each,
}


def main(name, folder):
    """Write the log twice, 1,000 later check-ins, and a user and a position to ask about."""
    frame = SHAPES[name]() if name in SHAPES else log_to_frame(nextpoi.read(name))
    frame.write_parquet(f"{folder}/log.parquet")
    frame.write_csv(f"{folder}/log.csv")
    later = frame.tail(1000).with_columns(pl.col("time") + pl.duration(days=30))
    later.write_csv(f"{folder}/later.csv")
    busiest = frame["user"].cast(str).mode().sort()[0]
    frame.filter(user=busiest).tail(20).write_csv(f"{folder}/history.csv")


if __name__ == "__main__":
    main(*sys.argv[1:])
