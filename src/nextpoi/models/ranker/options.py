"""The ranker's options. It is meant to need none."""

from typing import Any

from pydantic import Field, field_validator

from nextpoi.errors import unknown_name
from nextpoi.models.ranker.features import GROUPS
from nextpoi.models.training_options import StepOptions


class RankerOptions(StepOptions):
    epochs: int = Field(default=4, ge=1)
    """Passes over the training check-ins."""
    batch_size: int = Field(default=512, ge=1)
    """The most check-ins to predict in one step; a small log takes fewer."""
    learning_rate: float = Field(default=9e-3, gt=0)
    """AdamW's largest step size. Muon's, for the hidden layers, is 3 times that."""
    weight_decay: float = Field(default=0.4, ge=0)
    """AdamW's."""
    dim: int = Field(default=96, ge=1, le=2048)
    """Width of the network for the user's own places; that for new places has half."""
    most_queries: int = Field(default=200_000, ge=1)
    """Learn the weights from a sample of this many check-ins. The counts use all of them."""
    without: tuple[str, ...] = ()
    """Groups of features to leave out, separated by commas, as in an ablation."""

    @field_validator("without", mode="before")
    @classmethod
    def _known_groups(cls, value: Any) -> Any:
        groups = (
            [name.strip() for name in value.split(",") if name] if isinstance(value, str) else value
        )
        for group in groups if isinstance(groups, list | tuple) else ():
            if group not in GROUPS:
                raise unknown_name("group of features", str(group), GROUPS)
        return groups
