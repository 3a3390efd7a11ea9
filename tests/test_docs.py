"""The examples in the README and the docs run as written."""

import re
import shlex
from pathlib import Path

import pytest

from nextpoi.cli.app import run

ROOT = Path(__file__).parents[1]
WITH_EXAMPLES = (
    "data",
    "recommending",
    "evaluation",
    "models",
    "regions",
    "baselines",
    "experiments",
)
PAGES = ["README.md", *(f"docs/{name}.md" for name in WITH_EXAMPLES)]


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / page).read_text(encoding="utf-8")
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, {"__name__": "example"})
        for command in re.findall(r"^nextpoi (.*)", code, re.MULTILINE):
            assert run(shlex.split(command, comments=True)) == 0, command
    assert capsys.readouterr().out
