import json
import shutil
from pathlib import Path

import pytest

from kgreason.errors import InputError
from kgreason.runs import store
from kgreason.runs.store import checkpoint_names, open_checkpoint, save_checkpoint
from kgreason.training.evaluation import predict
from kgreason.training.predictor import load_predictor
from tests.farmyard import Farm, contents, questions

NAME = "farm/qagnn-ibks"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return Farm(tmp_path_factory.mktemp("farm")).train({"encoder.tuning": "lora"})


@pytest.fixture
def root(trained, tmp_path):
    return shutil.copytree(trained.folder.parent.parent, tmp_path / "copy")


def save(root, checkpoint, **changes):
    return save_checkpoint(
        root, checkpoint.record.model_copy(update=changes), checkpoint.weights(), checkpoint.adapters()
    )


def test_a_checkpoint_moves_with_its_adapters_folder(trained, root, tmp_path):
    expected = list(predict(load_predictor(trained), questions()))
    assert list(predict(load_predictor(root / NAME), questions())) == expected
    alone = (root / NAME).rename(tmp_path / "renamed")
    with pytest.raises(InputError, match=f"{trained.record.adapters['text']}.safetensors is missing"):
        load_predictor(alone)
    (root / "adapters").rename(tmp_path / "adapters")
    assert list(predict(load_predictor(alone), questions())) == expected


@pytest.mark.parametrize("pattern", [f"{NAME}/*.safetensors", "adapters/*"])
@pytest.mark.parametrize("harm", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-1] + bytes([b[-1] ^ 1]), None])
def test_damaged_or_missing_weights_are_named(root, pattern, harm):
    (path,) = root.glob(pattern)
    path.write_bytes(harm(path.read_bytes())) if harm else path.unlink()
    with pytest.raises(InputError, match=f"{path.name} is {'damaged' if harm else 'missing'}. Restore it"):
        load_predictor(root / NAME)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda record: "", "is damaged"),
        (lambda record: json.dumps(record)[:500], "is damaged"),
        (lambda record: "[]", "is damaged"),
        (lambda record: json.dumps(record | {"format": "1"}), "is damaged"),
        (lambda record: json.dumps(record | {"sizes": {}}), "is damaged.*sizes.text"),
        (lambda record: json.dumps(record | {"sizes": record["sizes"] | {"concept": 5}}), "do not fit the model"),
        (lambda record: json.dumps({"format": 2, "new": True}), "has format 2.*Upgrade"),
        (lambda record: json.dumps(record | {"weights": None}), "metrics only.*kgreason train farm"),
    ],
)
def test_a_damaged_or_newer_record_gives_one_message(root, harm, message):
    path = root / NAME / "checkpoint.json"
    path.write_text(harm(json.loads(path.read_text())))
    with pytest.raises(InputError, match=message):
        list(predict(load_predictor(root / NAME), questions()))


def test_what_is_replaced_is_kept_whole_even_if_it_is_damaged_and_other_files_stay(trained, root):
    (root / NAME / "checkpoint.json").write_text("{")
    (root / NAME / "mine.safetensors").write_text("a user's own file")
    before = contents(root / NAME)
    assert contents(save(root, trained, weights=None)) == before
    assert sorted(contents(root / NAME)) == ["checkpoint.json", "mine.safetensors"]


def test_a_local_checkpoint_takes_a_shipped_name_and_a_folder_is_never_taken_for_a_name(
    trained, root, tmp_path, monkeypatch
):
    monkeypatch.setattr(store, "SHIPPED", tmp_path / "shipped")
    monkeypatch.setattr(store, "INSTALLED", False)
    monkeypatch.chdir(root)
    assert open_checkpoint(NAME).record == trained.record
    save(store.SHIPPED, trained, key="shipped")
    assert (open_checkpoint(NAME).record.key, open_checkpoint(NAME).replaces_shipped) == ("shipped", False)
    save(store.local_root(), trained, key="first")
    save(store.local_root(), trained, key="local")
    assert (open_checkpoint(NAME).record.key, open_checkpoint(NAME).replaces_shipped) == ("local", True)
    assert checkpoint_names() == [NAME]
    for folder in (f"./{NAME}", Path(NAME), root / NAME):
        assert open_checkpoint(open_checkpoint(folder).name).record == trained.record
    with pytest.raises(InputError, match=f"no checkpoint 'farm/qagn'.*{NAME}"):
        open_checkpoint("farm/qagn")
