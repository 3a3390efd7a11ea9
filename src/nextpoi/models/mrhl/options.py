"""MRHL's options. The defaults are the paper's, where it gives them."""

from typing import Literal, Self

from pydantic import Field, model_validator

from nextpoi.models.training_options import TrainingOptions, WeightDecay


class MRHLOptions(TrainingOptions):
    dim: int = Field(default=64, ge=1, le=2048)
    """Width of the embeddings; multiples of 32 are fastest."""
    layers: int = Field(default=3, ge=0, le=16)
    """Hypergraph convolutions in each view."""
    skip: Literal["residual", "consecutive"] = "residual"
    """A layer adds its input (residual), or two successive propagations (consecutive)."""
    fusion: Literal["cascade", "linear", "adaptive"] = "cascade"
    """How the views' user vectors are combined: cascade, linear or adaptive."""
    frequency: bool = True
    """Use the interaction frequency view."""
    time_decay: bool = True
    """Use the time decay view."""
    proximity: bool = True
    """Use the geographical proximity view."""
    user_contrast: bool = True
    """Pull together the views' vectors for one history."""
    poi_contrast: bool = True
    """Pull together the views' vectors for one place."""
    poi_contrast_over: Literal["targets", "all"] = "targets"
    """Contrast a batch's distinct targets, or all places."""
    contrast_weight: float = Field(default=0.1, ge=0)
    """Weight of both contrasts in the loss; 0 switches them off."""
    temperature: float = Field(default=0.3, gt=0)
    """Of the contrasts. The paper uses 0.1 for Tokyo and Gowalla."""
    radius_km: float = Field(default=1.0, gt=0)
    """Places this close are neighbours."""
    history: int = Field(default=100, ge=1, le=10**9)
    """How many of the latest check-ins make up a user vector."""
    time_encoding: bool = False
    """Scale each visit's vector by a learned code of its age. An extension to the paper."""
    time_attention: bool = False
    """Attend over the history, given the time of day. An extension to the paper."""
    max_pairs_per_user: int = Field(default=5_000_000, ge=1, le=10**15)
    """Past this, a user's check-in is linked only to those that soon follow it."""
    max_neighbours: int = Field(default=2000, ge=1, le=10**9)
    """Past this, a place keeps only its nearest neighbours."""
    weight_decay: WeightDecay = 5e-4

    @model_validator(mode="after")
    def _some_view_is_on(self) -> Self:
        if not (self.frequency or self.time_decay or self.proximity):
            raise ValueError("MRHL needs a view: switch on frequency, time_decay or proximity.")
        return self
