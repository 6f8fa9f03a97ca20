"""Everything that defines one training run. Unknown keys and values out of range are rejected."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

Probability = Annotated[float, Field(gt=0, lt=1)]
Option = bool | int | float | str
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class RetrievalSettings(Settings):
    """How a choice's subgraph is cut from the graph."""

    max_nodes: int = Field(48, ge=3, le=2000)
    """Counting the context node."""
    max_triples: int = Field(4000, ge=1, le=100_000)
    concept_encoder: str = MINILM
    """The frozen sentence encoder that turns a concept's name into its vector."""
    relevance_lm: str | None = None
    """A masked language model for QA-GNN's original relevance score. Without one, the score is a cosine."""
