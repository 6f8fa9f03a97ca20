"""Small real checkpoints for tests: a slice of the starter, the real frozen MiniLM, narrow graph models."""

from kgreason.runs.recipe import load_recipe
from kgreason.runs.store import open_checkpoint
from kgreason.training.sweep import train

RECIPE = """
models = ["qagnn-ibks"]
data = { train = "starter:train", dev = "starter:dev", limit = 24 }
training = { epochs = 1, batch_size = 8 }
"""


def tiny_recipe(folder, **changes):
    """`changes` are tables or dotted keys, as in `tiny_recipe(tmp_path, training={"epochs": 2})`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tiny.toml").write_text(RECIPE)
    return load_recipe(folder / "tiny.toml", changes)


def tiny_checkpoint(folder, model="qagnn-ibks", **changes):
    train(tiny_recipe(folder, **changes), [model], folder)
    return open_checkpoint(folder / "tiny" / model)
