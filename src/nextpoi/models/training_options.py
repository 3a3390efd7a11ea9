"""Options of the training loop, apart from it so that reading them does not load PyTorch."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nextpoi.options import Options

Precision = Literal["auto", "float32", "bfloat16"]

# Named, so that a model can give one another default without repeating its limits and meaning.
Epochs = Annotated[int, Field(ge=1, description="The most passes over the training check-ins.")]
BatchSize = Annotated[int, Field(ge=1, description="Check-ins to predict in one step.")]
LearningRate = Annotated[float, Field(gt=0, description="Adam's step size.")]
WeightDecay = Annotated[float, Field(ge=0, description="Adam's L2 penalty.")]
Heads = Annotated[int, Field(ge=1, le=64, description="Attention heads. They must divide dim.")]
AveragedEpochs = Annotated[
    float,
    Field(
        ge=0,
        le=1000,
        description="Validate and keep a moving average of the weights over about this many "
        "epochs; 0 for none.",
    ),
]
Patience = Annotated[
    int,
    Field(
        ge=0,
        description="Stop after this many epochs without a better validation NDCG@10; 0 runs "
        "them all.",
    ),
]


class StepOptions(Options):
    epochs: Epochs = 50
    batch_size: BatchSize = 1024
    learning_rate: LearningRate = 1e-3
    weight_decay: WeightDecay = 0.0
    averaged_epochs: AveragedEpochs = 0.0
    precision: Precision = "auto"
    """Of training: float32, bfloat16, or auto for bfloat16 where the processor has it."""


class TrainingOptions(StepOptions):
    patience: Patience = 3
    sampled_places: int = Field(default=8192, ge=1)
    """With over 4 times this many places, a softmax is over the targets and this many draws."""


class AttentionOptions(TrainingOptions):
    dim: int
    heads: Heads = 1

    @model_validator(mode="after")
    def _heads_divide_dim(self) -> Self:
        if self.dim % self.heads:
            raise ValueError(f"heads={self.heads} must divide dim={self.dim}. Change one of them.")
        return self
