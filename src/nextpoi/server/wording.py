"""Messages name options as the command line does. Over HTTP, those are a body's fields."""

import re

from nextpoi.server.schemas import Question

_OPTION = re.compile(rf"--({'|'.join(Question.model_fields).replace('_', '-')})\b(?!-)")


def with_field_names(message: str) -> str:
    return _OPTION.sub(lambda found: f"`{found[1].replace('-', '_')}`", message)
