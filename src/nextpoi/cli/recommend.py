"""`recommend`."""

import csv
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import nextpoi
from nextpoi.cli import display
from nextpoi.cli.arguments import AsJson, Device, Reading
from nextpoi.errors import OptionError
from nextpoi.files import check_table_path

# Ids and coordinates may start with a minus sign.
_MAY_BE_NEGATIVE = Parameter(allow_leading_hyphen=True)


def recommend(
    model: Path,
    /,
    *,
    user: Annotated[str | None, _MAY_BE_NEGATIVE] = None,
    history: Path | None = None,
    everyone: Annotated[bool, Parameter(name="--all")] = False,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    at: str | None = None,
    k: Annotated[int, Parameter(name=["-k", "--k"])] = 10,
    near: Annotated[str | None, _MAY_BE_NEGATIVE] = None,
    within_km: float | None = None,
    category: list[str] | None = None,
    only: Annotated[list[str] | None, _MAY_BE_NEGATIVE] = None,
    exclude: Annotated[list[str] | None, _MAY_BE_NEGATIVE] = None,
    new_only: bool = False,
    explain: bool = False,
    next_category: bool = False,
    next_region: bool = False,
    device: Device = "auto",
    as_json: AsJson = False,
    reading: Reading | None = None,
) -> None:
    """Say where a user will go next.

    Example: nextpoi recommend city.nextpoi --user 42 -k 5 --near 35.68,139.76 --within-km 2

    Args:
        model: A file from "nextpoi train".
        user: An id from the log.
        history: A file with poi and time columns. With --user, it adds to that user's check-ins.
        everyone: Recommend for every user, into --output.
        output: A .parquet or .csv file, for --all.
        at: The time of the request, such as 2024-05-03T08:10 or now. Later check-ins are ignored.
        k: How many places.
        near: LAT,LON. Offer only places within --within-km of it.
        within_km: The radius around --near.
        category: Offer only this category. Repeatable.
        only: Offer only these POIs, separated by commas.
        exclude: Never offer these POIs, separated by commas.
        new_only: Offer only places that the user has not visited.
        explain: Give the reasons for each place.
        next_category: Also give the likeliest next categories. MCMG predicts them.
        next_region: Likewise for regions.
    """
    if everyone == (user is not None or history is not None):
        raise OptionError("Say whom to recommend for: --user ID, --history FILE, or else --all.")
    if everyone != (output is not None):
        raise OptionError("--all and -o FILE go together. Give both, or use --json for one user.")
    if everyone and (next_category or next_region):
        raise OptionError("--next-category and --next-region are for one user. Leave out --all.")
    reading = reading or Reading()
    asked: dict[str, Any] = {
        "at": at,
        "k": k,
        "near": near,
        "within_km": within_km,
        "category": category,
        "only": _ids(only),
        "exclude": _ids(exclude),
        "new_only": new_only,
        "explain": explain,
    }
    if output is not None:
        check_table_path(output, model)
        asked |= {key: getattr(reading, key) for key in ("timezone", "utc", "time_format")}
        _write_all(nextpoi.load(model, device=device).recommend_all(**asked), output, as_json)
        return
    recommender = nextpoi.load(model, device=device)
    asked |= {"next_category": next_category, "next_region": next_region}
    answer = recommender.recommend(user, history, **asked, **reading.keywords())
    if as_json:
        display.print_json(answer.to_dict())
    else:
        display.show_answer(answer)


def _write_all(frame: Any, output: Path, as_json: bool) -> None:
    from nextpoi.reading.writing import write_table  # loads Polars

    notes, users = write_table(frame, output), frame["user"].n_unique()
    if as_json:
        document = {"output": str(output), "users": users, "rows": len(frame), "notes": notes}
        display.print_json(document)
        return
    display.say(f"Wrote {output}: {len(frame):,} recommendations for {users:,} users")
    display.show_notes(notes)


def _ids(lists: list[str] | None) -> list[str] | None:
    """Split as CSV, so that an id holding a comma can be put in double quotes."""
    if lists is None:
        return None
    return [poi for row in csv.reader("\n".join(lists).splitlines()) for poi in row if poi]
