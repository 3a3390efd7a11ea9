"""Options of the training loop, apart from it so that reading them does not load PyTorch."""

from typing import Literal

from pydantic import Field

from nextpoi.options import Options

Precision = Literal["auto", "float32", "bfloat16"]


class StepOptions(Options):
    epochs: int = Field(default=50, ge=1)
    """The most passes over the training check-ins."""
    batch_size: int = Field(default=1024, ge=1)
    """Check-ins to predict in one step."""
    learning_rate: float = Field(default=1e-3, gt=0)
    """Adam's step size."""
    weight_decay: float = Field(default=0.0, ge=0)
    """Adam's L2 penalty."""
    averaged_epochs: float = Field(default=0.0, ge=0, le=1000)
    """Validate and keep a moving average of the weights over about this many epochs; 0 for none."""
    precision: Precision = "auto"
    """Of training: float32, bfloat16, or auto for bfloat16 where the processor has it."""


class TrainingOptions(StepOptions):
    patience: int = Field(default=3, ge=0)
    """Stop after this many epochs without a better validation NDCG@10; 0 runs them all."""
