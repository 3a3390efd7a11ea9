"""Putting a result's charts, tables and record on one page."""

from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from nextpoi.errors import OptionError, needing_extra
from nextpoi.evaluation.results import Evaluation
from nextpoi.files import StrPath, check_writable, replacing
from nextpoi.reports.charts import COLOURS
from nextpoi.reports.log_charts import log_charts, region_charts
from nextpoi.reports.model_charts import evaluation_charts, study_charts
from nextpoi.shelf import versions
from nextpoi.studies.inspection import Inspection
from nextpoi.studies.region_results import RegionAnalysis
from nextpoi.studies.study import Study
from nextpoi.tables import Tabular, printable, worded_sizes

with needing_extra("report", "A report"):
    import jinja2
    from plotly.offline import get_plotlyjs


def check_report_path(path: StrPath, *inputs: StrPath | None) -> None:
    check_writable(path, *inputs)
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise OptionError(f"A report is a web page. End {path} in .html.")


def write_report(result: Tabular, path: StrPath) -> None:
    check_report_path(path)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"quoted": quote, "printable": printable}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    content = _content(result)
    content["record"]["versions"] = ", ".join(" ".join(pair) for pair in versions().items())
    page = template.render(content, tables=result.tables(), colours=COLOURS, plotly=get_plotlyjs())
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _content(result: Tabular) -> dict[str, Any]:
    if isinstance(result, Evaluation):
        return _of_evaluation(result, "Evaluation") | {"charts": [*evaluation_charts(result)]}
    if isinstance(result, Study):
        content = _of_evaluation(
            result.evaluation, f"{result.kind.capitalize()} study of {result.model}"
        )
        return content | {"charts": [*study_charts(result)], "warnings": result.own_notes}
    if isinstance(result, RegionAnalysis):
        figures = {
            "regions": len(result.regions),
            "users": result.users,
            "check-ins": result.overall.checkins,
        }
        content = _of_log("Regions", result.source, figures, result.notes)
        return content | {
            "charts": [*region_charts(result)],
            "record": dict(result.record),
            "leading": 1,
        }
    if isinstance(result, Inspection):
        figures = dict(
            zip(("check-ins", "users", "places"), result.log.sizes().values(), strict=True)
        )
        content = _of_log("What was read", result.log.source.name, figures, result.notes)
        return content | {
            "charts": [*log_charts(result.log)],
            "record": {"fingerprint": result.log.digest[:16]},
        }
    raise OptionError("A report is of a log, or of what evaluate, study or regions returns.")


def _of_log(title: str, source: str, figures: dict[str, int], notes: list[str]) -> dict[str, Any]:
    shown = {name: f"{count:,}" for name, count in figures.items()}
    return {
        "title": title,
        "subtitle": Path(source).name,
        "figures": shown,
        "notes": notes,
        "warnings": [],
        "options": {},
        "leading": 0,  # tables to put before the charts
    }


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in values.items())


def _of_evaluation(evaluation: Evaluation, title: str) -> dict[str, Any]:
    sizes, split = [*evaluation.stages.values()][-1], evaluation.asked[0]
    figures = {
        f"{evaluation.part} targets": evaluation.targets,
        "check-ins": sizes["checkins"],
        "users": sizes["users"],
        "places": sizes["pois"],
    }
    content = _of_log(title, split.log.source.name, figures, evaluation.all_notes())
    record = {
        "protocol": f"{evaluation.protocol} ({_pairs(evaluation.thresholds)})",
        "scored": evaluation.title.partition(", ")[2],
        "fingerprint": evaluation.fingerprint,
        "seeds": ", ".join(map(str, evaluation.seeds)),
        **{stage: worded_sizes(counts) for stage, counts in evaluation.stages.items()},
    }
    options = {
        result.model: _pairs(result.options) for result in evaluation.results if result.options
    }
    subtitle = f"{content['subtitle']} · {evaluation.title.partition(':')[0]}"
    return content | {"subtitle": subtitle, "record": record, "options": options}
