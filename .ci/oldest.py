"""Print pip constraints that hold each dependency at its lower bound."""

import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads(Path(__file__).parents[1].joinpath("pyproject.toml").read_text())["project"]
for requirement in chain(project["dependencies"], *project["optional-dependencies"].values()):
    name, has_bound, version = requirement.partition(">=")
    if has_bound:
        print(f"{name.partition('[')[0]}=={version}")
