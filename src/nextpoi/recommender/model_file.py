"""The model file: safetensors arrays under a JSON manifest, with a version and a checksum."""

import json
import os
import zlib
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from nextpoi.data.arrays import Arrays
from nextpoi.data.log import Checkins, Log, Source
from nextpoi.data.places import LABELS, Places
from nextpoi.data.vocabulary import Labels, Vocabulary
from nextpoi.errors import FileError
from nextpoi.files import StrPath, check_writable, expanded, replacing

FORMAT = "nextpoi"
VERSION = 1

_PLACE_ARRAYS = ("lat", "lon", "marked_public")


def _begins_like_a_model(file: Path) -> bool:
    with file.open("rb") as stream:
        return f'"format":"{FORMAT}"'.encode() in stream.read(1 << 16)


def check_model_path(path: StrPath, *inputs: StrPath | None) -> None:
    """A model may replace a model, but a slip of the hand must not cost a log."""
    target = check_writable(path, *inputs)
    if target.suffix == f".{FORMAT}" or not target.exists() or not target.stat().st_size:
        return
    if not (os.access(target, os.R_OK) and _begins_like_a_model(target)):
        raise FileError(f"{path} exists and is not a model. Choose another name, or remove it.")


def write_model_file(path: StrPath, manifest: dict[str, Any], log: Log, state: Arrays) -> None:
    check_model_path(path)
    named = _pack_log(log) | {f"model.{key}": array for key, array in state.items()}
    arrays = {key: np.asarray(array, order="C") for key, array in named.items()}
    header = {"format": FORMAT, "version": str(VERSION), "manifest": json.dumps(manifest)}
    with replacing(path) as draft:
        try:
            save_file(arrays, draft, header | {"crc32": _checksum(header, arrays)})
        except SafetensorError as error:
            raise FileError(f"Cannot write {path}: {error}. Nothing was replaced.") from error


def read_model_file(path: StrPath) -> tuple[dict[str, Any], Log, Arrays]:
    """The manifest, the log and the model's state."""
    file = expanded(path)
    damaged = f"{path} is cut off or damaged. Copy it again, or train a new one."
    foreign = f"{path} is not a nextpoi model. Make one with: nextpoi train FILE -o MODEL"
    try:
        ours = _begins_like_a_model(file)
        with safe_open(file, framework="numpy") as stored:
            header = stored.metadata() or {}
            if header.get("format") != FORMAT:
                raise FileError(foreign)
            _check_version(path, header.get("version", ""), damaged)
            arrays = {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
    except OSError as error:
        raise FileError(
            f"Cannot read {path}: {error.strerror or error}. Check the path."
        ) from error
    except SafetensorError as error:
        raise FileError(damaged if ours else f"{foreign}. If it was one, it is cut off.") from error
    if header.get("crc32") != _checksum(header, arrays):
        raise FileError(damaged)
    state = {k.removeprefix("model."): v for k, v in arrays.items() if k.startswith("model.")}
    log = _unpack_log(arrays, str(path))
    if not _is_consistent(log):
        raise FileError(damaged)
    return json.loads(header["manifest"]), log, state


def _check_version(path: StrPath, version: str, damaged: str) -> None:
    if not version.isdecimal():
        raise FileError(damaged)
    if int(version) > VERSION:
        raise FileError(
            f"{path} was written by a newer nextpoi, in format {version}; this one reads up to "
            f"format {VERSION}. Upgrade nextpoi."
        )


def _checksum(header: dict[str, str], arrays: Arrays) -> str:
    crc = zlib.crc32((header["version"] + header.get("manifest", "")).encode())
    for key, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{key}{array.dtype.str}{array.shape}".encode(), crc)
        crc = zlib.crc32(array.reshape(-1).view(np.uint8).data, crc)
    return f"{crc:08x}"


def _is_consistent(log: Log) -> bool:
    """Compiled kernels trust these numbers as indices."""
    poi, starts = log.checkins.poi, log.starts
    return bool(
        len(poi) == len(log.checkins.time) == starts[-1]
        and len(starts) == len(log.users) + 1
        and (np.diff(starts, prepend=0) >= 0).all()
        and 0 <= poi.min() <= poi.max() < len(log.places)
    )


def _pack_texts(texts: Iterable[str]) -> NDArray[np.uint8]:
    # As an array, because a safetensors header is limited in size.
    return np.frombuffer(json.dumps(list(texts)).encode(), np.uint8)


def _unpack_texts(array: NDArray[np.uint8]) -> Vocabulary:
    return Vocabulary(json.loads(array.tobytes()))


def _pack_log(log: Log) -> Arrays:
    places = log.places
    return {
        "users": _pack_texts(log.users),
        "zones": _pack_texts(log.zones),
        "starts": log.starts,
        "sequence": log.sequence,
        "places.ids": _pack_texts(places.ids),
        **{f"checkins.{f.name}": getattr(log.checkins, f.name) for f in fields(Checkins)},
        **{f"places.{name}": getattr(places, name) for name in _PLACE_ARRAYS},
        **{f"places.{name}.codes": getattr(places, name).codes for name in LABELS},
        **{f"places.{n}.texts": _pack_texts(getattr(places, n).vocabulary) for n in LABELS},
    }


def _unpack_log(arrays: Arrays, name: str) -> Log:
    columns: dict[str, Any] = {key: arrays[f"places.{key}"] for key in _PLACE_ARRAYS}
    for key in LABELS:
        texts = _unpack_texts(arrays[f"places.{key}.texts"])
        columns[key] = Labels(arrays[f"places.{key}.codes"], texts)
    return Log(
        users=_unpack_texts(arrays["users"]),
        places=Places(_unpack_texts(arrays["places.ids"]), **columns),
        zones=_unpack_texts(arrays["zones"]),
        starts=arrays["starts"],
        checkins=Checkins(*(arrays[f"checkins.{f.name}"] for f in fields(Checkins))),
        sequence=arrays["sequence"],
        source=Source(name),
    )
