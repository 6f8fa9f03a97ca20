"""Everything that defines one training run."""

from operator import not_
from typing import ClassVar, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from kgreason.runs.dictionary import DictionarySettings
from kgreason.runs.schema import MINILM, Option, Probability, Schedule, Settings

Prior = Literal["direct", "paths", "distance", "relevance", "choice"]


class RetrievalSettings(Settings):
    """How a choice's subgraph is cut from the graph."""

    max_nodes: int = Field(default=48, ge=3, le=2000)
    """Counting the context node."""
    max_triples: int = Field(default=4000, ge=1, le=100_000)
    concept_encoder: str = MINILM
    """The frozen sentence encoder that turns a concept's name into its vector."""
    relevance_lm: str | None = None
    """A masked language model for QA-GNN's original relevance score. Without one, the score is a cosine."""
    similarity: bool = True
    """Also give each node its cosine with the question and with the choice, which the papers do not."""


class DataSettings(Settings):
    """Each is a name or a file. Without `dev`, a part of `train` is held out."""

    train: str
    dev: str | None = None
    test: str | None = None
    """Evaluated once, after the epoch is chosen."""
    graph: str | None = None
    limit: PositiveInt | None = None
    """Use only the first questions of each split, to try something quickly."""
    layout: dict[str, Option | list[str] | None] = {}
    """Columns and index base, for question files that leave them open."""


class EncoderSchedule(Schedule):
    """A class of its own, so that changing one value leaves the others at these defaults."""

    epochs: PositiveInt = 4
    learning_rate: PositiveFloat = 5e-4


class EncoderSettings(Settings):
    """The language model that reads the question and its choices.

    Fields with `exclude_if` are left out at their defaults, so that the keys of stored runs and vectors still match.
    """

    SHAPE: ClassVar = frozenset({"packed", "pooling", "prompt"})
    """How questions are laid out as tokens and read back as vectors."""

    name: str = MINILM
    packed: bool = True
    """One sequence per question, in which the choices cannot see each other. Else one sequence per choice."""
    pooling: Literal["choice", "first"] = "choice"
    """The mean of the choice's own tokens, or the first token (of the choice, when packed)."""
    prompt: bool = Field(default=False, exclude_if=not_)
    """Read `Q: question A: choice` as one text. Else they are the tokenizer's pair of texts."""
    max_question_tokens: PositiveInt = 128
    """A longer question loses its beginning, but never its last sentence."""
    tuning: Literal["frozen", "lora", "full"] = "frozen"
    lora_rank: PositiveInt = 8
    lora_modules: Literal["attention", "all"] = "all"
    dropout: bool = Field(default=True, exclude_if=bool)
    """Whether the encoder's own dropout applies while it is tuned."""
    joint: bool = False
    """Tune with the graph model, as the papers do. Else tune once on text alone, and cache the vectors."""
    frozen_epochs: NonNegativeInt = 0
    """When joint: epochs in which only the graph model learns."""
    folds: Literal[0, 2, 3, 4, 5] = 0
    """When not joint: a training question's vectors come from an encoder tuned on the other folds."""
    from_folds: bool = Field(default=False, exclude_if=not_)
    """With folds: the adapter starts from the mean of the folds' adapters, so that their training is not lost."""
    seed: NonNegativeInt = 0
    """When not joint: its own seed, so that the runs of a sweep share one adapter."""
    schedule: EncoderSchedule = EncoderSchedule()
    """When joint, only its learning rate applies."""


class SelectorSettings(Settings):
    """IBKS. Several defaults go beyond the paper; see docs/methods.md."""

    width: PositiveInt = 32
    text: bool = True
    """False is the paper's GIB ablation."""
    relations: bool = True
    features: bool = True
    """Tell head from tail, read node types and relevance, and learn a correction to the prior."""
    detach: bool = True
    """No gradient through the first pass, which would teach it to signal its answer through the gates."""
    prior: Prior = "choice"
    p1: Probability = 0.95
    p2: Probability = 0.15
    penalty: Literal["kl", "sparsity"] = "kl"
    beta: NonNegativeFloat = 0.02
    ratio_weight: NonNegativeFloat = 5
    """Holds each subgraph's mean keep probability to the prior's, which lets beta be small."""
    rule: Literal["expected", "threshold"] = "expected"
    """At inference keep each subgraph's round(Σπ) most probable triples, or those with π > 0.5."""
    message_only: bool = False
    random_share: Probability | None = None
    """Keep this share at random instead, in training too."""


class RunSettings(Settings):
    model: str
    """A backbone's name, with `-ibks` for selection."""
    seed: NonNegativeInt = 0
    start_from: str | None = None
    """A recipe whose checkpoint of the same model gives the first weights and the adapters."""
    data: DataSettings
    retrieval: RetrievalSettings = RetrievalSettings()
    encoder: EncoderSettings = EncoderSettings()
    backbones: dict[str, dict[str, Option]] = {}
    """Each backbone's options, by its name."""
    selector: SelectorSettings = SelectorSettings()
    dictionary: DictionarySettings = DictionarySettings()
    training: Schedule = Schedule()

    @property
    def backbone(self) -> str:
        return self.model.removesuffix("-ibks")

    @property
    def selects(self) -> bool:
        return self.model.endswith("-ibks")

    @property
    def unused(self) -> list[str]:
        """The parts that this model does not read, which must not tell two runs apart."""
        return ["selector"] * (not self.selects) + ["dictionary"] * (self.dictionary.injection == "none")

    @property
    def sentence_encoders(self) -> list[str]:
        """The encoders of concept names and, if there is a dictionary, of its entries and senses."""
        names, dictionary = [self.retrieval.concept_encoder], self.dictionary
        if dictionary.injection != "none":
            names += [dictionary.encoder, dictionary.sense_encoder or dictionary.encoder]
        return names

    @property
    def encoders(self) -> list[str]:
        """Every pretrained model that the run reads."""
        return [self.encoder.name, *self.sentence_encoders, *filter(None, [self.retrieval.relevance_lm])]


class Sizes(Settings):
    """The widths that the data fixes for a model."""

    text: int
    """Of the text vector, with the dictionary's part if there is one."""
    token: int
    """Of the encoder's states, which are the first part of the text vector."""
    concept: int
    """Of a node's input: its concept's vector and its two similarities."""
    relations: int
    entry: int = 0
    """Of a dictionary entry's vector."""
