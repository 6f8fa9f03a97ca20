from dataclasses import replace

import numpy as np
import pytest

from kgreason.data.question import QuestionSet
from kgreason.errors import InputError
from kgreason.text.cached import CachedEncoder
from kgreason.text.trained import trained_weights
from kgreason.training import tuning
from kgreason.training.loop import fit
from kgreason.training.predictor import Predictor
from kgreason.training.processes import Processes
from kgreason.training.tuning import _fold, held_out_rows, tune_adapter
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


def test_one_question_cannot_be_cut_into_folds(farm):
    with pytest.raises(InputError, match=r"encoder\.folds=0"):
        farm.train(FOLDS | {"data.limit": 1})
