"""Typed, frozen settings that refuse unknown keys."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from nextpoi.errors import OptionError, unknown_name


class Options(BaseModel):
    """Subclass it and declare fields. Text is converted, so `epochs="3"` is 3."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            if not first["loc"]:
                raise OptionError(first["msg"].removeprefix("Value error, ")) from None
            key = str(first["loc"][0])
            if first["type"] == "extra_forbidden":
                raise unknown_name("option", key, type(self).model_fields) from None
            cause = first["msg"].removeprefix("Value error, ").removesuffix(".")
            raise OptionError(f"Option {key}={first['input']!r}: {cause}.") from None
