"""MCMG's options. The defaults were chosen on validation data."""

from typing import Literal

from pydantic import Field

from nextpoi.data.queries import LONGEST_DAY
from nextpoi.data.regions import MOST_REGIONS
from nextpoi.models.training_options import (
    AttentionOptions,
    AveragedEpochs,
    BatchSize,
    Epochs,
    LearningRate,
    Patience,
    WeightDecay,
)


class MCMGOptions(AttentionOptions):
    dim: int = Field(default=192, ge=1, le=2048)
    """Width of the embeddings; multiples of 32 are fastest."""
    layers: int = Field(default=1, ge=0, le=16)
    """Graph convolutions in the global encoder; 0 switches it off."""
    blocks: int = Field(default=1, ge=1, le=16)
    """Attention blocks, one after another."""
    shared_blocks: bool = False
    """The channels use the same blocks."""
    dropout: float = Field(default=0.75, ge=0, lt=1)
    """In the blocks."""
    graph_dropout: float = Field(default=0.5, ge=0, lt=1)
    """In the global encoder."""
    region_channel: bool = True
    """Use the region channel, and predict the next region."""
    category_channel: bool = True
    """Use the category channel, and predict the next category."""
    channel_weights: Literal["by-group", "shared", "equal"] = "by-group"
    """Learned for same-region and cross-region days (by-group), learned once (shared), or equal."""
    score_against: Literal["encoded", "raw"] = "encoded"
    """The global encoder's output, as in the paper, or the raw embeddings, as in its code."""
    regions: int | None = Field(default=None, ge=1, le=MOST_REGIONS)
    """Cluster the places into this many. By default the log's own regions, or else 9."""
    longest_day: int = Field(default=LONGEST_DAY, ge=1, le=1000)
    """Of a day with more check-ins, only this many of the latest are read."""
    farthest_km: int = Field(default=50, ge=1, le=20_000)
    """Longer distances share one embedding."""
    epochs: Epochs = 200
    patience: Patience = 10
    batch_size: BatchSize = 512
    learning_rate: LearningRate = 4e-3
    weight_decay: WeightDecay = 4e-5
    averaged_epochs: AveragedEpochs = 5.0
