"""Messages in the terms of a request's body."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from nextpoi.server.schemas import Checkin, Question

_OPTION = re.compile(rf"--({'|'.join(Question.model_fields).replace('_', '-')})\b(?!-)")
_FIELDS = [*Question.model_fields, *Checkin.model_fields]
_MEMBER_OF_A_UNION = re.compile(r"\[|^(constrained-str|int|float)$")


def with_field_names(message: str) -> str:
    """The product's own messages name options as the command line does."""
    return _OPTION.sub(lambda found: f"`{found[1].replace('-', '_')}`", message)


def worded(error: Mapping[str, Any]) -> str:
    """One of Pydantic's errors."""
    path = [step for step in map(str, error["loc"]) if not _MEMBER_OF_A_UNION.search(step)]
    cause = with_field_names(error["msg"].removeprefix("Value error, "))
    if error["type"] == "extra_forbidden":
        close = get_close_matches(str(error["loc"][-1])[:100], _FIELDS, n=1)
        cause = "There is no such field. " + (
            f"Did you mean `{close[0]}`?" if close else "See /docs."
        )
    return f"{'.'.join(path):.200}: {cause}"
