"""Dictionary pre-training: DictBERT's two tasks and a contrast, which make InferEM's Dt-RoBERTa of any encoder."""

import json
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, normalize, softplus

from kgreason.data.dictionary import find_dictionary
from kgreason.runs.dictionary import DictionarySettings
from kgreason.runs.weights import Weights, read_weights, weights_path
from kgreason.storage import cache_path, cached, fingerprint
from kgreason.text.entries import frequency_source
from kgreason.text.entry_encoder import EntryEncoder
from kgreason.text.pretrained import identity
from kgreason.text.trained import trained_weights
from kgreason.training.lessons import Course, Exam, Lesson
from kgreason.training.loop import Rate, Task, fit
from kgreason.training.processes import Processes

Result = tuple[Weights | None, dict[str, float]]
_VERSION = 1
_TEMPERATURE = 0.05
_TERM_TOKENS = 12
_HEAD_RATE = Rate(1e-3)


class Student(nn.Module):
    """The encoder, and a masked-word head tied to its embeddings that is dropped afterwards."""

    def __init__(self, settings: DictionarySettings) -> None:
        super().__init__()
        self.options = settings.pretraining
        self.encoder = EntryEncoder(settings, learns=True)
        width = self.encoder.model.config.hidden_size
        self.head = nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width)).to(self.encoder.model.device)
        nn.init.eye_(self.head.get_parameter("0.weight"))

    def losses(self, lessons: list[Lesson]) -> tuple[Tensor, Tensor, Tensor]:
        """Means over one group: entry prediction, description discrimination, and the contrast."""
        encoder, count = self.encoder, len(lessons)
        terms = [ids[:_TERM_TOKENS] for ids in encoder.tokenize([lesson.term for lesson in lessons])]
        definitions = encoder.tokenize([lesson.definition for lesson in lessons])
        masks = [[encoder.tokenizer.mask_token_id] * len(ids) for ids in terms]
        inputs = [*map(encoder.frame, masks, definitions), *map(encoder.frame, terms), *map(encoder.frame, definitions)]
        for lesson in lessons:
            if lesson.synonym:
                parts = encoder.tokenize([lesson.term, lesson.definition, *lesson.synonym, *lesson.antonym])
                inputs += map(encoder.frame, parts[::2], parts[1::2])
        means, states = encoder(inputs, first=1 + _TERM_TOKENS)
        vectors, device = normalize(means[:, 0], dim=1), means.device

        masked = torch.tensor(np.arange(_TERM_TOKENS) < np.array([[len(ids)] for ids in terms]), device=device)
        logits = linear(self.head(states[:count, 1:][masked]), encoder.model.get_input_embeddings().weight)
        wanted = torch.tensor([token for ids in terms for token in ids], dtype=torch.long, device=device)
        prediction = cross_entropy(logits, wanted, reduction="sum") / max(len(wanted), 1)

        entry, synonym, antonym = vectors[3 * count :].unflatten(0, (-1, 3)).unbind(1)
        discrimination = softplus((entry * (antonym - synonym)).sum(1) / _TEMPERATURE).sum() / max(len(entry), 1)

        scores = vectors[2 * count : 3 * count] @ vectors[count : 2 * count].T / _TEMPERATURE
        # Another sense of the same term, or a synonym, is not a wrong answer.
        alike = [[a is not b and (a.term == b.term or a.definition == b.definition) for b in lessons] for a in lessons]
        scores, own = scores.masked_fill(torch.tensor(alike, device=device), -1e4), torch.arange(count, device=device)
        return prediction, discrimination, (cross_entropy(scores, own) + cross_entropy(scores.T, own)) / 2

    def forward(self, lessons: list[Lesson]) -> Tensor:
        prediction, discrimination, contrast = self.losses(lessons)
        papers = self.options.prediction_weight * prediction + self.options.discrimination_weight * discrimination
        return papers + self.options.contrast_weight * contrast


def ranks(encoder: EntryEncoder, exam: Exam) -> NDArray[np.int64]:
    """Each word's place, from 1, among the exam's words by cosine with its definition. A tie counts against it."""
    texts = [sense.term for sense in exam.senses] + [sense.definition for sense in exam.senses]
    with torch.no_grad():
        vectors, _ = encoder.eval()(list(map(encoder.frame, encoder.tokenize(texts))))
    terms, definitions = normalize(vectors[:, 0], dim=1).chunk(2)
    scores = definitions @ terms.T
    return (scores >= scores.diag()[:, None]).sum(1).cpu().numpy()


def pretrain_dictionary(settings: DictionarySettings, processes: Processes) -> Result:
    """The adapter, and retrieval on held-out words, under keys such as `rare_words` and `common_top10_before`."""
    if not settings.pretraining.enabled:
        return None, {}
    key = _key(settings)
    folder = cache_path("pretraining", key)
    if stored := processes.from_writer(_read(folder) if processes.is_writer and folder.exists() else None):
        return stored
    adapter, metrics = _train(settings, key, processes)

    def write(draft: Path) -> None:
        adapter.save(draft)
        (draft / "result.json").write_text(json.dumps({"adapter": adapter.hash, "metrics": metrics}))

    if processes.is_writer:
        cached("pretraining", key, write)
    return adapter, metrics


def _key(settings: DictionarySettings) -> str:
    options = settings.pretraining
    sources = filter(None, [options.source, frequency_source(settings, options.source), options.translations])
    return fingerprint(
        _VERSION,
        [identity(name) for name in (settings.encoder, settings.sense_encoder or settings.encoder)],
        [find_dictionary(source).fingerprint for source in sources],
        options.model_dump(exclude={"source", "translations"}),
        settings.rare_count,
        settings.max_senses,
    )


def _read(folder: Path) -> Result:
    result = json.loads((folder / "result.json").read_text())
    return read_weights(weights_path(folder, result["adapter"])), result["metrics"]


def _train(settings: DictionarySettings, key: str, processes: Processes) -> tuple[Weights, dict[str, float]]:
    options, course = settings.pretraining, Course(settings)
    lessons = course.lessons()
    groups = [lessons[start : start + options.group] for start in range(0, len(lessons), options.group)]
    torch.manual_seed(options.seed)
    student = Student(settings)
    places = {"before": ranks(student.encoder, course.test)}
    task = Task(
        label="Dictionary pre-training",
        key=key,
        module=student,
        lengths=np.array([len(group) for group in groups]),
        loss=lambda examples, _: torch.stack([student(groups[index]) for index in examples]).sum(),
        validate=lambda: (float((ranks(student.encoder, course.dev) == 1).mean()), None),
        schedule=options.schedule,
        seed=options.seed,
        rates={"head.": _HEAD_RATE},
    )
    fit(task, processes)
    places["after"] = ranks(student.encoder, course.test)
    metrics, rare = {}, np.array(course.test.rare)
    for kind, members in (("rare", rare), ("common", ~rare)):
        if members.any():
            metrics[f"{kind}_words"] = float(members.sum())
            for top in (1, 10):
                metrics |= {f"{kind}_top{top}_{when}": float((r[members] <= top).mean()) for when, r in places.items()}
    return trained_weights(student.encoder), metrics
