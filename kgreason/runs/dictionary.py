"""The settings of InferEM's dictionary."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from kgreason.runs.schema import MINILM, Schedule, Settings

Share = Annotated[float, Field(ge=0, le=1)]


class PretrainingSchedule(Schedule):
    """Its batch sizes count groups of entries."""

    epochs: PositiveInt = 1
    batch_size: PositiveInt = 1
    micro_batch_size: PositiveInt | None = 1
    learning_rate: PositiveFloat = 2e-3


class PretrainingSettings(Settings):
    """Dt-RoBERTa: teaching the dictionary's encoder to match words with their definitions."""

    enabled: bool = False
    source: str = "wordnet"
    """The dictionary to learn from, which need not be the one that is looked up."""
    entries: PositiveInt = 12_000
    """Senses to train on, drawn at random."""
    held_out: int = Field(default=2_000, ge=8)
    """Words kept out to measure retrieval. A quarter as many again choose the epoch."""
    prediction_weight: NonNegativeFloat = 0.4
    discrimination_weight: NonNegativeFloat = 0.6
    contrast_weight: NonNegativeFloat = 2.0
    """Of telling an entry's own definition from others, which the paper does not have."""
    group: PositiveInt = 64
    """The entries that are contrasted with each other."""
    synonyms: Share = 0.1
    """The share of rare words that are swapped for a synonym."""
    translations: str | None = None
    """A bilingual dictionary, such as `freedict-eng-fra`."""
    translated: Share = 0.1
    """The share of rare words that are swapped for a translation, given `translations`."""
    disambiguation: bool = True
    """Read a word in the sense closest to its context, rather than in its first."""
    tuning: Literal["lora", "full"] = "lora"
    lora_rank: PositiveInt = 4
    seed: NonNegativeInt = 0
    schedule: PretrainingSchedule = PretrainingSchedule()


class DictionarySettings(Settings):
    """InferEM's dictionary: what is looked up, the encoder that reads entries, and how they reach the model."""

    source: str = "wordnet"
    """`wordnet`, `starter`, `freedict-eng-fra`, a WordNet folder, a dictd index, or a table of term and definition."""
    injection: Literal["none", "concat", "attention", "layerwise"] = "none"
    encoder: str = MINILM
    sense_encoder: str | None = None
    """The sentence encoder that compares senses with the context, if not `encoder`."""
    frequencies: str | None = None
    """The WordNet whose counts say which words are rare. By default a table's terms are all rare."""
    rare_count: NonNegativeInt = 10
    """A word is rare if WordNet's tagged texts have it at most this often."""
    max_entries: PositiveInt = 3
    """The rarest words that are looked up in the question, and again in each choice."""
    max_senses: PositiveInt = 3
    """How many of a word's most frequent senses compete."""
    pretraining: PretrainingSettings = PretrainingSettings()

    def reads_like(self, other: "DictionarySettings") -> bool:
        """Whether both use a dictionary through the same encoder, so that one adapter serves both."""
        used = "none" not in (self.injection, other.injection)
        return used and (self.encoder, self.pretraining) == (other.encoder, other.pretraining)
