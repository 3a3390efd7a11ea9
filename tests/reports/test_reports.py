import csv
import io
import sys

import polars as pl
import pytest

import nextpoi
from nextpoi.cli.app import run
from nextpoi.reading.writing import log_to_frame
from nextpoi.tables import Table
from tests.browser import chromium, visiting

ODD = ["<script>alert(1)</script>", "=1+1", "a_b&c", "<b>%{x}</b>"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as found:
        yield found


@pytest.fixture(scope="module")
def odd_file(tmp_path_factory):
    frame = log_to_frame(nextpoi.simulate(checkins=1200, users=20, pois=60, seed=2))
    names = pl.Series(ODD).gather(frame["poi"].str.slice(1).cast(int) % len(ODD))
    path = tmp_path_factory.mktemp("odd") / "odd.parquet"
    frame.with_columns(category=names, region=names).write_parquet(path)
    return str(path)


@pytest.mark.parametrize(
    ("command", "chart"),
    [
        ("inspect", "Commonest categories"),
        ("regions", "Regions and the flows between them"),
        ("evaluate --model fpmc --seeds 2 --set epochs=2", "Learning curves"),
        ("study fusion --set epochs=1", "Leaderboard"),
        ("study sweep --model fpmc --vary dim=4,8 --set epochs=1", "By dim"),
        ("study sparsity --model recent", "By the user's days in training, 30/40/30"),
        ("study efficiency --model recent", "Peak memory, MB"),
        ("study leak --model recent", "With and without the mask"),
    ],
)
def test_a_report_opens_offline(browser, odd_file, tmp_path, command, chart):
    words = command.split()
    words.insert(2 if words[0] == "study" else 1, odd_file)
    assert run([*words, "--report", str(tmp_path / "out.html")]) == 0
    with visiting(browser, (tmp_path / "out.html").as_uri(), width=390) as page:
        assert page.locator(f'.chart[aria-label="{chart}"] .trace').count()
        assert page.locator(".chart:not(.js-plotly-plot)").count() == 0
        assert all(word in page.inner_text("main") for word in ("fingerprint", "versions"))
        if command in ("inspect", "regions"):
            assert set(ODD) <= set(page.locator(".ytick").all_text_contents())
        if command == "regions":
            assert set(ODD) <= set(page.locator("td").all_text_contents())


def test_text_stays_text_in_every_form():
    table = Table(
        "odd", "<i>", {"a&b": "", "n": ".1f"}, [[text, -0.25] for text in [*ODD, "[x]|\\"]]
    )
    rows = list(csv.reader(io.StringIO(table.to_csv())))
    assert rows[1:4] == [[ODD[0], "-0.25"], ["'=1+1", "-0.25"], ["a_b&c", "-0.25"]]
    latex = table.to_latex().splitlines()
    assert latex[2] == r"a\&b & n \\"
    assert latex[4].startswith(r"\textless{}script\textgreater{}")
    assert latex[6:9:2] == [r"a\_b\&c & -0.2 \\", r"{[}x{]}\textbar{}\textbackslash{} & -0.2 \\"]
    assert r"| a\_b\&c | -0.2 |" in table.to_markdown()
    assert not any(tag in table._repr_html_() for tag in ("<script", "<i>", "<b>%"))


def test_tables_are_written_in_three_forms(odd_file, tmp_path):
    assert run(["evaluate", odd_file, "--model", "recent", "--tables", str(tmp_path / "new")]) == 0
    assert {f"leaderboard.{kind}" for kind in ("csv", "md", "tex")} <= {
        p.name for p in (tmp_path / "new").iterdir()
    }
    frame = nextpoi.evaluate(odd_file, "recent").to_frame()
    assert pl.read_csv(tmp_path / "new" / "leaderboard.csv")["MRR"].equals(frame["MRR"])


def test_a_missing_extra_names_its_install_command(odd_file, tmp_path, monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "nextpoi.reports.page", raising=False)
    monkeypatch.setitem(sys.modules, "plotly.offline", None)
    assert run(["inspect", odd_file, "--report", str(tmp_path / "out.html")]) == 2
    assert 'pip install "nextpoi[report]"' in capsys.readouterr().err
