import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from kgreason.errors import InputError
from kgreason.text.pretrained import identity, load_pretrained
from tests.farmyard import write_encoder


@pytest.fixture
def folder(tmp_path):
    write_encoder(tmp_path / "encoder")
    return tmp_path / "encoder"


def rename_weights(folder, rename):
    weights = load_file(folder / "model.safetensors")
    save_file({new: w.clone() for name, w in weights.items() if (new := rename(name))}, folder / "new")
    (folder / "new").replace(folder / "model.safetensors")


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def reconfigure(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def other_tokenizer(folder):
    write_encoder(folder / "other", "roberta")
    for path in (folder / "other").glob("tokenizer*"):
        shutil.copy(path, folder)


DAMAGE = {
    "one weight": (lambda f: rename_weights(f, lambda n: "1.output.dense.bias" not in n and n), "lacks 1 .*1.output"),
    "a wrapper's prefix": (lambda f: rename_weights(f, lambda name: f"module.{name}"), "lacks 37 of its weights"),
    "no weights": (lambda f: (f / "model.safetensors").unlink(), "Cannot load"),
    "half the weights": (lambda f: halve(f / "model.safetensors"), "Cannot load"),
    "an empty .bin": (lambda f: ((f / "model.safetensors").unlink(), (f / "pytorch_model.bin").touch()), "Cannot load"),
    "no tokenizer": (lambda f: [path.unlink() for path in f.glob("tokenizer*")], "no tokenizer files"),
    "half the tokenizer": (lambda f: halve(f / "tokenizer.json"), "Cannot load"),
    "another tokenizer": (other_tokenizer, "fewer embeddings"),
    "half the config": (lambda f: halve(f / "config.json"), "Cannot load"),
    "another config": (lambda f: reconfigure(f, intermediate_size=32), "do not fit its config.json"),
    "no folder": (shutil.rmtree, "neither a folder nor"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_local_encoder_gives_one_line_that_names_it(folder, damage):
    harm, message = DAMAGE[damage]
    harm(folder)
    with pytest.raises(InputError, match=message) as refusal:
        load_pretrained(str(folder))
    assert folder.name in str(refusal.value) and "\n" not in str(refusal.value)


def test_a_missing_pooler_is_fine_and_draws_no_random_number(folder):
    rename_weights(folder, lambda name: "pooler" not in name and name)
    before = torch.get_rng_state()
    assert load_pretrained(str(folder))[1].pooler is None
    assert torch.equal(torch.get_rng_state(), before)


def test_an_encoder_without_its_language_model_head_cannot_score_relevance(folder):
    with pytest.raises(InputError, match=r"lacks .* cls\.predictions"):
        load_pretrained(str(folder), masked_lm=True)


def test_a_folder_is_known_by_its_content(folder, tmp_path):
    before = identity(str(folder))
    assert identity(str(shutil.copytree(folder, tmp_path / "copy"))) == before
    assert identity(write_encoder(folder, seed=1)) != before
