"""The stored records of every checkpoint, and which of them differ only by their seed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from statistics import mean, stdev

from kgreason.errors import InputError
from kgreason.runs.checkpoint import Record
from kgreason.runs.store import checkpoint_names, open_checkpoint
from kgreason.storage import fingerprint

_TUNING = {"frozen": "frozen", "lora": "with LoRA", "full": "fully tuned"}


@dataclass(frozen=True)
class SeedNoise:
    """What changes between two trainings that differ only by their seed: the mean over all pairs of `seeds`."""

    seeds: int
    questions_name: str
    questions_fingerprint: str
    graph: str
    questions: int
    fixed: float
    """Questions that the lower seed gets wrong and the higher one right."""
    broken: float

    @property
    def share(self) -> float:
        """Of the questions, those that one seed gets right and the other wrong."""
        return (self.fixed + self.broken) / self.questions


@dataclass
class Results:
    records: dict[str, Record] = field(default_factory=dict)
    """By checkpoint name."""
    local: list[str] = field(default_factory=list)
    """The names of those that were trained on this machine."""
    faults: list[str] = field(default_factory=list)
    """Why some checkpoints could not be read."""
    _experiments: dict[str, dict[int, Record]] = field(default_factory=dict)

    def add(self, record: Record) -> None:
        self.records[record.name] = record
        self._experiments.setdefault(_experiment(record), {}).setdefault(record.settings.seed, record)

    def seeds(self, record: Record) -> list[Record]:
        """One run for each seed, lowest first, of the same settings and data, in whichever recipe it is."""
        by_seed = self._experiments.get(_experiment(record), {}) | {record.settings.seed: record}
        return [by_seed[seed] for seed in sorted(by_seed)]

    def seed_noise(self, record: Record, split: str = "dev") -> SeedNoise | None:
        """None unless two seeds were scored on the record's own questions."""
        scored = [run.metrics[split] for run in self.seeds(record) if same_questions(run, record, split)]
        pairs = list(combinations([metrics.outcomes() for metrics in scored], 2))
        if not pairs:
            return None
        return SeedNoise(
            seeds=len(scored),
            questions_name=scored[0].name,
            questions_fingerprint=scored[0].fingerprint,
            graph=record.graph.name,
            questions=scored[0].questions,
            fixed=mean(int((~first & second).sum()) for first, second in pairs),
            broken=mean(int((first & ~second).sum()) for first, second in pairs),
        )


def stored_results() -> Results:
    """Shipped and local checkpoints. One that is damaged does not hide the others."""
    results = Results()
    for name in checkpoint_names():
        try:
            checkpoint = open_checkpoint(name)
        except InputError as error:
            results.faults.append(str(error))
            continue
        results.add(checkpoint.record.model_copy(update={"name": name}))
        results.local += [name] * checkpoint.is_local
    return results


def same_questions(first: Record, second: Record, split: str) -> bool:
    ours, theirs = first.metrics.get(split), second.metrics.get(split)
    return bool(ours and theirs and ours.fingerprint == theirs.fingerprint)


def epoch_seconds(record: Record) -> float:
    return mean(epoch.seconds for epoch in record.curve if epoch.epoch)


def spread(values: Sequence[float], form: str = ".1f") -> str:
    """One value, or the mean of several with their standard deviation and number: "55.1 ±0.4 (3)"."""
    several = f" ±{stdev(values):.1f} ({len(values)})" if len(values) > 1 else ""
    return f"{mean(values):{form}}{several}" if values else ""


def conditions(record: Record) -> str:
    """What a reader needs before comparing this record's numbers with any other."""
    encoder = record.settings.encoder
    tuning = _TUNING[encoder.tuning] + " together with the graph model" * (encoder.joint and encoder.tuning != "frozen")
    scored = " and ".join(f"{metrics.name} ({metrics.questions:,})" for metrics in record.metrics.values())
    return (
        f"Trained on {record.train_name} ({record.train_questions:,} questions), scored on {scored}. "
        f"Encoder: {encoder.name}, {tuning}. "
        f"Graph: {record.graph.name}, up to {record.settings.retrieval.max_nodes} nodes. Device: {record.device}."
    )


def _experiment(record: Record) -> str:
    """Data counts by its content, since the same file may be named in several ways."""
    data = record.train_fingerprint, record.metrics["dev"].fingerprint, record.graph.fingerprint
    return fingerprint(record.settings.model_dump(exclude={"seed", "data", *record.settings.unused}), data)
