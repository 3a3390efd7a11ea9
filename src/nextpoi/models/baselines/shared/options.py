"""Kinds of option that several baselines have. Each baseline gives its own defaults."""

from typing import Annotated, Literal

from pydantic import Field

from nextpoi.models.contract import Between, SearchSpace
from nextpoi.models.training_options import (
    AveragedEpochs,
    Epochs,
    LearningRate,
    Patience,
    TrainingOptions,
)

Width = Annotated[int, Field(ge=1, le=2048)]
Dim = Annotated[Width, Field(description="Width of the embeddings.")]
Hidden = Annotated[Width, Field(description="Width of the recurrent state.")]
Layers = Annotated[int, Field(ge=1, le=16, description="Layers, one after another.")]
Dropout = Annotated[float, Field(ge=0, lt=1, description="Share of values dropped in training.")]
Window = Annotated[
    int, Field(ge=2, le=2000, description="Reads from half to all this many latest check-ins.")
]
History = Annotated[int, Field(ge=1, le=1000, description="Reads this many latest check-ins.")]
Weight = Annotated[float, Field(ge=0)]
L2 = Annotated[Weight, Field(description="Penalty on the embeddings that a batch uses.")]
Negatives = Annotated[int, Field(ge=1, le=2000, description="Drawn for each target.")]
Sampler = Annotated[
    Literal["not_target", "unvisited"],
    Field(description="Negatives are any other place (not_target), or else unvisited ones."),
]

LEARNING_RATES: SearchSpace = {"learning_rate": Between(1e-3, 5e-2, log=True)}
REGULARISED: SearchSpace = {
    **LEARNING_RATES,
    "weight_decay": Between(1e-6, 1e-3, log=True),
    "dropout": Between(0.1, 0.8),
}
SAMPLERS: SearchSpace = {"sampler": ["not_target", "unvisited"], "negatives": [1, 20, 100]}


class BaselineOptions(TrainingOptions):
    epochs: Epochs = 100
    patience: Patience = 5
    learning_rate: LearningRate = 1e-2
    averaged_epochs: AveragedEpochs = 1.0


class SampledOptions(BaselineOptions):
    sampler: Sampler = "not_target"
    negatives: Negatives = 20
