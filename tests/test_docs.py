"""The examples in the README and the docs run as written, and their links lead somewhere."""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from nextpoi.cli.app import run

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text("utf-8") for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
# CI runs these itself, and a test cannot.
SETTING_UP = re.compile(r"(make|pip|source) ")


def examples(page):
    return re.findall(r"^```(\w*)\n(.*?)```", PAGES[page], re.DOTALL | re.MULTILINE)


def run_in_a_shell(lines):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    strict = ['curl() { command curl --fail --noproxy "*" "$@"; }']
    script = "\n".join([*strict, *lines])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-ec", script.replace("8000", port)]
    with subprocess.Popen(
        command, env=os.environ | {"PATH": path}, start_new_session=True
    ) as shell:
        shell.wait()
    with suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, code in examples(page):
        assert language in ("python", "sh", "text")
        lines = [line for line in code.splitlines() if line and not SETTING_UP.match(line)]
        if language == "python":
            exec(code, {"__name__": "example"})
        elif language == "sh" and all(re.fullmatch(r"nextpoi [^&]*", line) for line in lines):
            for line in lines:
                assert run(shlex.split(line, comments=True)[1:]) == 0, line
        elif language == "sh":
            run_in_a_shell(lines)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
        slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert anchor in ("", *slugs), f"{file}#{anchor}"
