"""The vector cache, and the two encoders that read through it."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from kgreason.errors import InputError
from kgreason.runs.settings import EncoderSettings
from kgreason.text.cached import CachedEncoder
from kgreason.text.encoder import Encoder
from kgreason.text.pretrained import load_pretrained
from kgreason.text.sentences import SentenceEncoder, unit
from kgreason.text.trained import trained_weights
from kgreason.text.vector_cache import VectorCache
from tests.children import Child, cache_vectors, fill_disk, posix_only
from tests.farmyard import questions, write_encoder

MANY = [str(number) for number in range(2000)]


@pytest.fixture
def name(tmp_path, empty_home):
    return write_encoder(tmp_path / "encoder")


def test_each_text_is_computed_once_and_comes_back_in_its_row(empty_home):
    computed = []

    def get(texts):
        def compute(rows):
            computed.extend(texts[row] for row in rows)
            return np.array([[int(texts[row]), 1] for row in rows])

        return VectorCache("numbers", np.int16).get(texts, compute)[:, 0].tolist()

    assert get(["7", "3", "7"]) == [7, 3, 7] and sorted(computed) == ["3", "7"]
    assert VectorCache("numbers", np.int16).missing(["1", "7", "2"]) == [0, 2]
    assert get(MANY) == get(MANY[::-1])[::-1] == list(range(2000)) and sorted(computed) == sorted(MANY)


@pytest.mark.parametrize("harm", [lambda data: data[: len(data) // 2], lambda data: b"?" * len(data)])
def test_a_damaged_cache_is_named_and_deleting_it_helps(empty_home, harm):
    expected = cache_vectors(MANY)
    (path,) = empty_home.rglob("*.sqlite")
    path.write_bytes(harm(path.read_bytes()))
    with pytest.raises(InputError, match=r"lengths\.sqlite is damaged\. Delete it"):
        cache_vectors(MANY)
    path.unlink()
    assert np.array_equal(cache_vectors(MANY), expected)


@posix_only
def test_a_full_disk_keeps_what_was_cached(empty_home):
    cache_vectors(MANY[:5])
    error = Child(empty_home, cache_vectors, MANY, faults=[(fill_disk, 100_000)]).wait().result
    assert isinstance(error, InputError) and "Free space" in str(error)
    assert VectorCache("lengths", np.int8).missing(MANY) == list(range(5, 2000))
    assert cache_vectors(MANY)[:, 0].tolist() == list(map(len, MANY))


@torch.no_grad()
def test_a_sentence_vector_points_along_the_mean_of_its_tokens(name):
    texts = ["the bee", "cow", "where does the hen live", "honey"]
    tokenizer, model = load_pretrained(name)
    means = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0).numpy() for text in texts]
    np.testing.assert_allclose(unit(SentenceEncoder(name).embed(texts)), unit(np.stack(means)), atol=0.005)


@torch.no_grad()
def test_cached_rows_are_the_encoders_own_whatever_was_cached_before(name):
    settings, asked = EncoderSettings(name=name, tuning="lora", max_question_tokens=6), questions()
    asked[3] = replace(asked[3], text=f"The cow. {asked[3].text}")
    adapter = trained_weights(Encoder(settings))
    CachedEncoder(settings, adapter, True).encode([replace(q, choices=q.choices[1:2]) for q in asked[::2]])
    rows, encoder = CachedEncoder(settings, adapter, True).encode(asked), Encoder(settings, adapter).eval()
    expected = encoder(encoder.packer.tokenize(asked), per_layer=True)
    np.testing.assert_allclose(rows.layers, expected.layers, atol=3e-3)
    np.testing.assert_allclose(rows.logit, expected.logit, atol=3e-3)
    assert rows.truncated.tolist() == [q is asked[3] for q in asked for _ in q.choices]

    later = CachedEncoder(settings, adapter, True)
    assert np.array_equal(later.encode(asked).rows, rows.rows) and "encoder" not in vars(later)


def test_another_setting_adapter_or_encoder_never_meets_these_vectors(name, tmp_path):
    settings, asked = EncoderSettings(name=name), questions()
    rows, concept = CachedEncoder(settings, None).encode(asked).rows, SentenceEncoder(name).embed(["bee"])
    assert CachedEncoder(settings, None).knows(asked) and not CachedEncoder(settings, None, True).knows(asked)
    for change in ({"packed": False}, {"pooling": "first"}, {"prompt": True}, {"max_question_tokens": 3}):
        assert not CachedEncoder(settings.model_copy(update=change), None).knows(asked)
    tuned = EncoderSettings(name=name, tuning="lora")
    assert not CachedEncoder(tuned, trained_weights(Encoder(tuned))).knows(asked)
    write_encoder(tmp_path / "encoder", seed=1)
    assert not np.allclose(CachedEncoder(settings, None).encode(asked).rows, rows, atol=0.1)
    assert not np.array_equal(SentenceEncoder(name).embed(["bee"]), concept)
