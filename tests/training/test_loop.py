import os
import socket
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from kgreason.runs.schema import Schedule
from kgreason.runs.store import read_record
from kgreason.storage import ROOT
from kgreason.training.loop import Rate, Task, epoch_batches, fit
from kgreason.training.processes import Processes
from kgreason.training.sweep import train
from tests.farmyard import write_encoder
from tests.training.watched import watched


def counting(accuracies, start=False, rates=None, **schedule):
    """A task whose weights rise by the learning rate at each step, and whose dev accuracies are given."""
    module = torch.nn.ParameterDict({name: torch.zeros(()) for name in "ab"})
    scores, batches = iter(accuracies), []

    def loss(examples, step):
        batches.append(examples.tolist())
        return -sum(module.values()) * len(examples) / 2

    plan = Schedule(**{"epochs": 9, "batch_size": 4, "learning_rate": 1, "decay": False, "weight_decay": 0} | schedule)
    task = Task("task", "key", module, np.arange(7), loss, lambda: (next(scores), None), plan, 0, rates or {}, start)
    result = fit(task, Processes.alone())
    return result, [weight.item() for weight in module.values()], batches


@pytest.mark.parametrize("seed", range(5))
def test_batches_by_length_hold_every_example_once_beside_its_like_in_no_order(seed):
    lengths = np.random.default_rng(seed).integers(10, 30, 200 + seed)
    batches, others = (epoch_batches(lengths, Schedule(batch_size=8, by_length=True), seed + n) for n in (0, 1))
    assert sorted(np.concatenate(batches)) == list(range(len(lengths))) and len(batches) == 25 + (seed > 0)
    spans = [(lengths[batch].min(), lengths[batch].max()) for batch in batches]
    assert spans != sorted(spans) and all(low[1] <= high[0] for low, high in pairwise(sorted(spans)))
    assert set(map(frozenset, batches)) != set(map(frozenset, others))


def test_the_first_best_epoch_is_kept_and_patience_stops_the_rest(empty_home):
    result, weights, batches = counting([0.1, 0.5, 0.3, 0.5, 0.9], patience=2)
    assert (result.best_epoch, [epoch.epoch for epoch in result.curve], weights) == (2, [1, 2, 3, 4], [4, 4])
    assert all(sorted(batches[i] + batches[i + 1]) == list(range(7)) for i in (0, 2, 4, 6)) and batches[0] != batches[2]


def test_the_starting_weights_win_if_nothing_beats_them(empty_home):
    result, weights, _ = counting([0.6, 0.5, 0.6], start=True, epochs=2)
    assert (result.best_epoch, result.curve[0].loss, weights) == (0, None, [0, 0])


def test_a_part_with_its_own_rate_waits_out_its_frozen_epochs(empty_home):
    assert counting([0.1, 0.2, 0.3], rates={"b": Rate(0.25, frozen_epochs=1)}, epochs=3)[1] == [6, 1]


def test_a_decaying_rate_averages_half_its_peak(empty_home):
    assert counting(np.arange(25), epochs=25, decay=True)[1] == pytest.approx([25, 25], abs=0.05)


@pytest.mark.parametrize("encoder", [{}, {"tuning": "lora"}, {"tuning": "full", "joint": True}])
def test_the_micro_batch_size_changes_no_update(farm, monkeypatch, encoder):
    write_encoder(farm.folder / "encoder", attention_probs_dropout_prob=0)
    gradients = []
    for size in (8, 3, 1):
        monkeypatch.setenv("KGREASON_HOME", str(farm.folder / f"home{size}"))
        schedule = {"micro_batch_size": size, "epochs": 1, "learning_rate": 1e-4}
        with watched() as seen:
            farm.train({"training": schedule, "encoder": encoder | {"schedule": schedule}}, name=f"by{size}")
        gradients.append(seen["gradients"][:3])
    assert_close(gradients[1:], [gradients[0]] * 2, rtol=1e-3, atol=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_do_what_one_does(farm):
    # 17 questions leave a last batch of one, so that a process has nothing to do in that step.
    write_encoder(farm.folder / "encoder", attention_probs_dropout_prob=0)
    with (farm.folder / "farm.toml").open("a") as recipe:
        recipe.write('variants = { plain = {}, folds = { encoder = { tuning = "lora", folds = 2 } } }\n')
    with watched() as one:
        records = train(farm.recipe({"data.limit": 17}), out=farm.folder / "alone")

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = f"--multi_gpu --num_processes 2 --num_machines 1 --main_process_ip 127.0.0.1 --main_process_port {port}"
    arguments = [farm.folder, farm.folder / "farm.toml", "--set", "data.limit=17", "--out", farm.out]
    command = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        *launch.split(),
        "-m",
        watched.__module__,
        *arguments,
    ]
    own = {"KGREASON_HOME": str(farm.folder / "home2"), "KGREASON_DEVICE": "cpu", "GLOO_SOCKET_IFNAME": "lo"}
    result = subprocess.run(command, cwd=ROOT, env=os.environ | own, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    first, second = (torch.load(farm.folder / f"seen{rank}.pt") for rank in (0, 1))

    assert_close(first["gradients"], second["gradients"], rtol=0, atol=0)
    assert_close(first["gradients"][:6], one["gradients"][:6], rtol=1e-3, atol=1e-4)
    for use in ("trained", "evaluated"):
        assert sorted(first[use] + second[use]) == sorted(one[use]) and first[use] and second[use]
    assert (first["saved"], second["saved"]) == (one["saved"], [])
    assert (result.stdout.count("Checkpoints in"), result.stderr.count("plain, epoch 2:")) == (1, 1)
    for record in records:
        shared = read_record(farm.out / record.name)
        assert [epoch.loss for epoch in shared.curve] == pytest.approx([epoch.loss for epoch in record.curve], abs=0.01)
        assert shared.device.endswith("2 processes")
    assert read_record(farm.out / records[0].name).metrics == records[0].metrics
