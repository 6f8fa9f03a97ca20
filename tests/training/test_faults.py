"""Each fault is caused for real: SIGKILL, a limit on file sizes, two processes at once."""

import re

import pytest

from kgreason.errors import InputError
from kgreason.runs.store import open_checkpoint
from kgreason.training.predictor import load_predictor
from kgreason.training.sweep import train
from tests import children
from tests.children import Child, die_at_step, die_before_renaming, drafts, fill_disk, posix_only, save_at_every_step
from tests.farmyard import Farm, contents

pytestmark = posix_only
TUNED = {"encoder.tuning": "lora"}
STATE, WEIGHTS, ADAPTER = r"/training/\w+\.safetensors", r"-ibks/\w+\.safetensors", r"/adapters/\w+\.safetensors"


def attempt(farm, folder, changes, *faults):
    return Child(folder / "home", train, farm.recipe(changes), (), folder / "out", faults=faults).wait()


def outcome(child):
    """All that a run gives, but for how long it took."""
    assert isinstance(child.result, list), child.result
    record = child.result[0]
    curve = [epoch.model_dump(exclude={"seconds"}) for epoch in record.curve]
    return record.weights, record.adapters, record.metrics, record.best_epoch, curve


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    return Farm(tmp_path_factory.mktemp("farm"))


@pytest.fixture(scope="module")
def undisturbed(farm):
    return outcome(attempt(farm, farm.folder, TUNED))


def test_training_killed_again_and_again_resumes_to_the_same_result(farm, tmp_path, undisturbed):
    # An epoch has three steps. Each death is followed by the step at which the next attempt must resume.
    deaths = [
        ([(die_at_step, "Tuning.*epoch 1/", 2), (save_at_every_step,)], "encoder: resuming at step 1."),
        ([(die_at_step, "Tuning.*epoch 2/", 0)], "encoder: resuming at step 3."),
        ([(die_before_renaming, STATE, 2), (save_at_every_step,)], "encoder: resuming at step 4."),
        ([(die_at_step, "Reading questions", 0)], None),
        ([(die_at_step, "Retrieving subgraphs", 0)], None),
        ([(die_at_step, "ibks, epoch 1/", 3), (save_at_every_step,)], "ibks: resuming at step 2."),
        ([(die_at_step, "ibks, epoch 2/", 2)], "ibks: resuming at step 3."),
        ([(die_before_renaming, STATE)], "ibks: resuming at step 3."),
        ([(die_before_renaming, WEIGHTS)], None),
        ([(die_before_renaming, ADAPTER)], None),
        ([(die_before_renaming, "checkpoint.json")], None),
    ]
    log, expected = tmp_path / "log", None
    for faults, resumption in deaths:
        assert attempt(farm, tmp_path, TUNED, *faults, (children.log_notes, log)).killed
        assert re.findall(r"\w+: resuming.*", log.read_text()) == ([expected] if expected else [])
        assert len(drafts(tmp_path)) <= 1
        expected = resumption
    last = attempt(farm, tmp_path, TUNED)
    assert outcome(last) == undisturbed and "epoch" not in last.notes
    assert drafts(tmp_path) == [] and contents(tmp_path / "out").keys() == contents(farm.out).keys()


def test_a_jointly_tuned_encoder_resumes_across_its_unfreezing_and_a_new_micro_batch_size(farm, tmp_path):
    changes = {"encoder": {"tuning": "full", "joint": True, "frozen_epochs": 1}, "training.epochs": 3}
    for epoch in (2, 3):
        assert attempt(farm, tmp_path, changes, (die_at_step, f"epoch {epoch}/", 1)).killed
    resumed = attempt(farm, tmp_path, changes | {"training.micro_batch_size": 12})
    assert "resuming at step 6" in resumed.notes
    assert outcome(resumed) == outcome(attempt(farm, tmp_path / "fresh", changes))


def test_a_damaged_training_state_is_not_resumed(farm, tmp_path, undisturbed):
    assert attempt(farm, tmp_path, TUNED, (die_at_step, "ibks, epoch 2/", 1)).killed
    adapter, model = sorted((tmp_path / "home/cache/training").iterdir(), key=lambda path: path.stat().st_size)
    adapter.write_bytes(adapter.read_bytes()[:-200] + bytes(200))
    model.write_bytes(model.read_bytes()[:-200])
    again = attempt(farm, tmp_path, TUNED)
    assert outcome(again) == undisturbed and "resuming" not in again.notes


def test_a_kill_while_replacing_a_checkpoint_leaves_the_old_one_whole(farm, tmp_path):
    old, newer = attempt(farm, tmp_path, TUNED).result[0], TUNED | {"seed": 1, "encoder.seed": 1}
    for moment in ("/replaced/", WEIGHTS, ADAPTER, "checkpoint.json"):
        assert attempt(farm, tmp_path, newer, (die_before_renaming, moment)).killed
        checkpoint = open_checkpoint(tmp_path / "out" / old.name)
        assert checkpoint.record == old and load_predictor(checkpoint).weights.hash == old.weights
        assert len(drafts(tmp_path)) == 1
    new = attempt(farm, tmp_path, newer).result[0]
    (kept,) = (tmp_path / "out" / "replaced" / old.name).iterdir()
    for folder, record in ((kept, old), (tmp_path / "out" / old.name, new)):
        assert sorted(path.name for path in folder.iterdir()) == sorted(
            ["checkpoint.json", f"{record.weights}.safetensors"]
        )
    assert drafts(tmp_path) == [] and new.weights != old.weights


def test_a_full_disk_damages_nothing_and_costs_no_finished_work(farm, tmp_path, undisturbed):
    old = attempt(farm, tmp_path, TUNED | {"seed": 1}).result[0]
    folder = tmp_path / "out" / old.name
    before = contents(folder)

    # The training state does not fit.
    assert isinstance(attempt(farm, tmp_path, TUNED, (fill_disk, 10_000)).result, OSError)
    assert contents(folder) == before and drafts(tmp_path) == []

    # Training is over, and the checkpoint does not fit.
    assert attempt(farm, tmp_path, TUNED, (die_before_renaming, WEIGHTS)).killed
    error = attempt(farm, tmp_path, TUNED, (fill_disk, 1000)).result
    assert isinstance(error, InputError) and "File too large. No checkpoint was changed" in str(error)
    assert contents(folder) == before and drafts(tmp_path) == []

    saved = attempt(farm, tmp_path, TUNED)
    assert outcome(saved) == undisturbed and "epoch" not in saved.notes


def test_two_commands_at_once_train_and_save_once(farm, tmp_path, undisturbed):
    barrier, recipe = children.barrier(2), farm.recipe(TUNED)
    twins = [Child(tmp_path / "home", children.train_together, barrier, recipe, tmp_path / "out") for _ in range(2)]
    assert [outcome(twin.wait()) for twin in twins] == [undisturbed] * 2
    notes = twins[0].notes + twins[1].notes
    assert [notes.count(text) for text in ("encoder, epoch 2:", "ibks, epoch 2:", "is up to date")] == [1, 1, 1]
    assert contents(tmp_path / "out").keys() == contents(farm.out).keys()


def test_two_different_runs_at_once_share_an_adapter_and_the_loser_is_kept(farm, tmp_path):
    barrier, out = children.barrier(2), tmp_path / "out"
    recipes = [farm.recipe(TUNED | {"seed": seed}) for seed in (0, 1)]
    rivals = [Child(tmp_path / "home", children.train_together, barrier, recipe, out) for recipe in recipes]
    trained = {rival.wait().result[0].weights for rival in rivals}
    assert {open_checkpoint(path.parent).weights().hash for path in out.rglob("checkpoint.json")} == trained
    notes = rivals[0].notes + rivals[1].notes
    assert (len(trained), notes.count("encoder, epoch 2:"), notes.count("replaces an earlier run")) == (2, 1, 1)
