"""The settings of InferEM's dictionary."""

from typing import Literal

from kgreason.runs.schema import MINILM, Settings


class DictionarySettings(Settings):
    """InferEM's dictionary: what is looked up, the encoder that reads entries, and how they reach the model."""

    source: str = "wordnet"
    """`wordnet`, `starter`, a WordNet folder, or a table of term and definition."""
    injection: Literal["none", "concat", "attention", "layerwise"] = "none"
    encoder: str = MINILM
