from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from kgreason.data.question import Question, QuestionSet
from kgreason.errors import InputError
from kgreason.text.cached import CachedEncoder, TextRows
from kgreason.text.trained import trained_weights
from kgreason.training import run, tuning
from kgreason.training.loop import fit
from kgreason.training.predictor import Predictor
from kgreason.training.processes import Processes
from kgreason.training.tuning import _fold, calibration, held_out_rows, tune_adapter
from tests.farmyard import questions

FOLDS = {"encoder": {"tuning": "lora", "folds": 3, "schedule.epochs": 1}}
TRAIN, DEV = QuestionSet("train", tuple(questions())), QuestionSet("dev", tuple(questions("The animal. ")))
ALONE = Processes.alone()


def test_each_row_is_read_by_the_encoder_that_left_its_question_out(farm):
    settings = farm.recipe(FOLDS).runs()[0].settings.encoder
    adapters = [tune_adapter(settings, TRAIN, DEV, ALONE, fold) for fold in range(3)]
    assert len({adapter.hash for adapter in adapters}) == 3
    rows = held_out_rows(settings, TRAIN, DEV, ALONE, per_layer=False).rows
    expected = [CachedEncoder(settings, adapters[_fold(q, 3)]).encode([q]).rows for q in TRAIN.questions]
    assert np.array_equal(rows, np.concatenate(expected))


def test_a_questions_answer_moves_the_rows_of_every_fold_but_its_own(farm):
    settings, first = farm.recipe(FOLDS).runs()[0].settings.encoder, TRAIN.questions[0]
    relabelled = replace(TRAIN, questions=(replace(first, answer=1 - first.answer), *TRAIN.questions[1:]))
    before, after = (held_out_rows(settings, train, DEV, ALONE, False).rows for train in (TRAIN, relabelled))
    other_fold = [_fold(q, 3) != _fold(first, 3) for q in TRAIN.questions for _ in q.choices]
    assert (before != after).any(1).tolist() == other_fold


def test_training_reads_held_out_rows_and_evaluation_the_shipped_adapters(farm, monkeypatch):
    prepared, prepare = [], Predictor.prepare
    monkeypatch.setattr(Predictor, "prepare", lambda *given: prepared.append(prepare(*given)) or prepared[-1])
    checkpoint = farm.train(FOLDS)
    settings = checkpoint.record.settings.encoder
    assert np.array_equal(prepared[0].text.rows, held_out_rows(settings, TRAIN, DEV, ALONE, False).rows)
    shipped = CachedEncoder(settings, checkpoint.adapters()["text"]).encode(DEV.questions)
    assert [np.array_equal(inputs.text.rows, shipped.rows) for inputs in prepared[1:]] == [True, True]


def test_the_adapter_can_start_from_the_mean_of_the_folds_adapters(farm, monkeypatch):
    settings, started = farm.recipe(FOLDS).runs()[0].settings.encoder, []
    folds = [tune_adapter(settings, TRAIN, DEV, ALONE, fold).arrays for fold in range(3)]
    plain = tune_adapter(settings, TRAIN, DEV, ALONE)
    monkeypatch.setattr(
        tuning, "fit", lambda task, alone: started.append(trained_weights(task.module)) or fit(task, alone)
    )
    merged = tune_adapter(settings.model_copy(update={"from_folds": True}), TRAIN, DEV, ALONE)
    # The folds are not tuned a second time.
    (start,) = started
    assert merged.hash not in (plain.hash, start.hash)
    for name, array in start.arrays.items():
        assert array == pytest.approx(sum(fold[name].astype(float) for fold in folds) / 3, abs=1e-3)


@pytest.mark.parametrize("scale", [0.6, 1, 5])
def test_calibration_finds_the_factor_that_the_answers_were_drawn_with(scale):
    random = np.random.default_rng(0)
    sizes = random.integers(2, 6, 4000)
    logits = [random.normal(0, 2, size) for size in sizes]
    drawn = [int((own + random.gumbel(size=len(own))).argmax()) for own in logits]
    dev = QuestionSet(
        "dev", tuple(Question("a", "?", tuple("abcde"[:n]), a) for n, a in zip(sizes, drawn, strict=True))
    )
    encoder = SimpleNamespace(encode=lambda _: TextRows(scale * np.concatenate(logits)[:, None].astype(np.float16)))
    assert calibration(encoder, dev) == pytest.approx(1 / scale, rel=0.08)


def test_a_model_on_an_adapter_from_folds_starts_calibrated_on_training_and_dev_alike(farm, monkeypatch):
    factors = {}

    def calibrate(encoder, dev):
        return factors.setdefault(encoder.adapter.hash, 0.5 if encoder.for_training else 0.25)

    for module in (tuning, run):
        monkeypatch.setattr(module, "calibration", calibrate)
    changes = {"encoder": FOLDS["encoder"] | {"from_folds": True}, "training.learning_rate": 1e-9}
    checkpoint = farm.train(changes)
    settings = checkpoint.record.settings.encoder
    scaled, plain = (
        held_out_rows(settings.model_copy(update={"from_folds": on}), TRAIN, DEV, ALONE, False) for on in (True, False)
    )
    assert len(factors) == 4 and checkpoint.weights().arrays["text_weight"] == 0.25
    assert np.array_equal(scaled.logit, 2 * plain.logit) and np.array_equal(scaled.layers, plain.layers)


def test_one_question_cannot_be_cut_into_folds(farm):
    with pytest.raises(InputError, match=r"encoder\.folds=0"):
        farm.train(FOLDS | {"data.limit": 1})
