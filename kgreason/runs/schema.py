"""What all settings share. Unknown keys and values out of range are rejected."""

from operator import not_
from typing import Annotated

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

Probability = Annotated[float, Field(gt=0, lt=1)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Option = bool | int | float | str
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Schedule(Settings):
    """AdamW with gradients clipped to norm 1. The best epoch on dev is kept."""

    epochs: PositiveInt = 8
    batch_size: PositiveInt = 32
    micro_batch_size: PositiveInt | None = None
    """Questions in memory at once: by default the batch on a GPU, and 16 on a CPU. It does not change the update."""
    by_length: bool = Field(default=False, exclude_if=not_)
    """Draw each batch from examples of similar length, which spares an encoder most of its padding."""
    learning_rate: PositiveFloat = 1e-3
    decay: bool = True
    """Warm up over 6% of the steps, then fall linearly to zero. The papers keep the rate constant."""
    weight_decay: NonNegativeFloat = 0.01
    patience: PositiveInt | None = None


def describe(error: ValidationError, prefix: str = "") -> str:
    """The first fault, by its dotted key."""
    fault = error.errors()[0]
    key = prefix + ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"Unknown setting {key!r}."
    if fault["type"] == "missing":
        return f"The setting {key!r} is required."
    return f"Bad value {fault['input']!r} for {key!r}: {fault['msg'].lower()}."
