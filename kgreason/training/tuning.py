"""Tuning the encoder once, on text alone, so that graph models can train on its cached vectors."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from kgreason.data.question import Question, QuestionSet
from kgreason.errors import InputError
from kgreason.models.reasoner import by_question
from kgreason.runs.settings import EncoderSettings
from kgreason.runs.weights import Weights
from kgreason.storage import fingerprint
from kgreason.text.cached import CachedEncoder, TextRows
from kgreason.text.encoder import Encoder
from kgreason.text.packing import Tokens
from kgreason.text.pretrained import identity
from kgreason.text.trained import load_trained
from kgreason.training.loop import Task, fit
from kgreason.training.processes import Processes
from kgreason.training.resume import read_state

_FACTORS = [2 ** (step / 16) for step in range(-48, 17)]


def tune_adapter(
    settings: EncoderSettings, train: QuestionSet, dev: QuestionSet, processes: Processes, fold: int | None = None
) -> Weights:
    """The tuned weights and their scoring vector. With `fold`, that fold of `train` is left out."""
    described = settings.model_dump(
        exclude={"name": True, "folds": True, "from_folds": True, "schedule": {"micro_batch_size"}}
    )
    merged = settings.folds if fold is None and settings.from_folds else 0
    part = (merged or None) if fold is None else (fold, settings.folds)
    key = fingerprint("adapter", identity(settings.name), described, train.fingerprint, dev.fingerprint, part)
    # Looking first spares loading the encoder.
    if (state := processes.from_writer(read_state(key))) and state.finished:
        return Weights(state.best)

    folds = np.unique(folds_of(train, merged)).tolist() if merged else []
    starts = [tune_adapter(settings, train, dev, processes, each).arrays for each in folds]
    questions = [q for q in train.questions if fold is None or _fold(q, settings.folds) != fold]
    torch.manual_seed(settings.seed)
    encoder = Encoder(settings)
    encoder.lower_precision()
    if starts:
        # The folds' adapters grew from the same first weights, which is what lets them be averaged.
        load_trained(encoder, Weights({name: np.mean([start[name] for start in starts], 0) for name in starts[0]}))
    tokens, dev_tokens = encoder.packer.tokenize(questions), encoder.packer.tokenize(dev.questions)
    gold = torch.tensor([question.answer for question in questions], device=encoder.model.device)
    dev_order = sorted(range(len(dev_tokens)), key=lambda index: len(dev_tokens[index]))
    dev_batches = [dev_order[start : start + 32] for start in range(0, len(dev_order), 32)]

    def logits(batch: Sequence[Tokens]) -> Tensor:
        return by_question(encoder(batch).logit, [len(question.choices) for question in batch])

    def loss(examples: NDArray[np.int64], _: int) -> Tensor:
        return cross_entropy(logits([tokens[index] for index in examples]), gold[examples], reduction="sum")

    def validate() -> tuple[float, None]:
        right = [
            prediction == dev.questions[index].answer
            for batch in processes.share(dev_batches)
            for index, prediction in zip(batch, logits([dev_tokens[i] for i in batch]).argmax(1).tolist(), strict=True)
        ]
        return float(np.mean(processes.gather(right))), None

    label = "Tuning the encoder" + ("" if fold is None else f" without fold {fold + 1} of {settings.folds}")
    lengths = np.array([len(question) for question in tokens])
    return fit(Task(label, key, encoder, lengths, loss, validate, settings.schedule, settings.seed), processes).weights


def held_out_rows(
    settings: EncoderSettings, train: QuestionSet, dev: QuestionSet, processes: Processes, per_layer: bool
) -> TextRows:
    """Each training question as read by an encoder that was not tuned on it.

    A tuned encoder is right on its own training questions far more often than on new ones, and a graph model
    trained on those vectors would learn to ignore the graph.
    """
    folds, blocks, whole = folds_of(train, settings.folds), [], None
    if settings.from_folds:
        whole = calibration(CachedEncoder(settings, tune_adapter(settings, train, dev, processes), per_layer), dev)
    for fold in np.unique(folds).tolist():
        adapter = tune_adapter(settings, train, dev, processes, fold)
        encoder = CachedEncoder(settings, adapter, per_layer, for_training=True)
        rows = encoder.encode([train.questions[index] for index in np.flatnonzero(folds == fold)]).rows.copy()
        if whole is not None:
            # The whole adapter has trained for longer, and its larger logits would drown what the graph adds to these.
            rows[:, 0] *= calibration(encoder, dev) / whole
        blocks.append(rows)
    by_fold = np.repeat(folds, [len(question.choices) for question in train.questions]).argsort(kind="stable")
    return TextRows(np.concatenate(blocks)[by_fold.argsort()])


def calibration(encoder: CachedEncoder, dev: QuestionSet) -> float:
    """The factor on the encoder's logits that makes the dev answers most likely."""
    logits = torch.tensor(encoder.encode(dev.questions).logit, dtype=torch.float32)
    logits = by_question(logits, [len(question.choices) for question in dev.questions])
    gold = torch.tensor([question.answer for question in dev.questions])
    return min(_FACTORS, key=lambda factor: cross_entropy(factor * logits, gold).item())


def folds_of(train: QuestionSet, count: int) -> NDArray[np.int64]:
    folds = np.array([_fold(question, count) for question in train.questions])
    if len(np.unique(folds)) < 2:
        raise InputError(f"{train.name} has too few different questions to be cut into folds. Set encoder.folds=0.")
    return folds


def _fold(question: Question, folds: int) -> int:
    """By the text, so that repeats of a question share a fold."""
    return int(fingerprint(question.text), 16) % folds
