import itertools
import random

import numpy as np
import pytest
import torch

from kgreason.data.question import Question
from kgreason.errors import InputError
from kgreason.runs.dictionary import DictionarySettings
from kgreason.text.entries import Lookup
from kgreason.text.entry_encoder import EntryEncoder
from kgreason.training.lessons import Course, Lesson
from kgreason.training.pretraining import Student, pretrain_dictionary, ranks
from kgreason.training.processes import Processes
from tests.dictionaries import SYNSETS, write_dictd, write_encoder, write_wordnet

# A language that can be learned: each of a term's three syllables has one word in the definition.
MEANINGS = dict(zip("ba ko mi ru se ta vo zu ne".split(), "red big old hot sad raw shy odd fat".split(), strict=True))  # noqa: SIM905
INVENTED = [
    (
        {"_".join(parts): 50 * (n % 2), "_".join(parts[::-1]): 0},
        " ".join(MEANINGS[part] for part in parts),
        (n + 1) % 84,
    )
    for n, parts in enumerate(itertools.combinations(MEANINGS, 3))
]
# Definitions that use a rare word with two senses, each with its own synonym.
AMBIGUOUS = [
    ({"crane": 3, "derrick": 0}, "machine lifts steel beams", None),
    ({"crane": 1, "heron": 0}, "bird wades marsh water", None),
    *(({f"word{n}": 0}, f"bird wades crane marsh water {n}", None) for n in range(60)),
]


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretraining")
    encoder = write_encoder(folder / "encoder", SYNSETS + INVENTED + AMBIGUOUS)
    sources = {"invented": write_wordnet(folder / "a", INVENTED), "ambiguous": write_wordnet(folder / "b", AMBIGUOUS)}

    def settings(source="invented", **options):
        source = sources.get(source, source)
        pretraining = {"enabled": True, "source": source, "held_out": 16, **options}
        return DictionarySettings(source=source, encoder=encoder, injection="attention", pretraining=pretraining)

    return settings


def test_pretraining_improves_held_out_retrieval_and_its_adapter_reads_entries(make):
    schedule = {"epochs": 12, "batch_size": 1, "learning_rate": 0.02}
    settings = make(group=24, lora_rank=8, schedule=schedule)
    adapter, metrics = pretrain_dictionary(settings, Processes.alone())
    assert metrics["rare_words"] == metrics["common_words"] == 8
    for kind in ("rare", "common"):
        assert metrics[f"{kind}_top1_after"] >= metrics[f"{kind}_top1_before"] + 0.25
    assert all("lora" in name for name in adapter.arrays)

    exam = Course(settings).test
    assert (ranks(EntryEncoder(settings, adapter), exam)[exam.rare] == 1).mean() == metrics["rare_top1_after"]
    question = [Question("", "ru mi ba", ("x", "y"))]
    assert not np.array_equal(*(Lookup(settings, weights).entries(question).vectors[1] for weights in (adapter, None)))
    again, stored = pretrain_dictionary(settings, Processes.alone())
    assert (again.hash, stored) == (adapter.hash, metrics)


def test_it_is_off_by_default():
    assert pretrain_dictionary(DictionarySettings(injection="concat"), Processes.alone()) == (None, {})


@pytest.mark.parametrize("seed", range(3))
def test_held_out_words_and_definitions_are_never_taught(make, seed):
    course = Course(make(seed=seed, disambiguation=bool(seed)))
    test, dev = ({text for sense in exam.senses for text in sense[:2]} for exam in (course.test, course.dev))
    lessons = course.lessons()
    taught = {text for one in lessons for text in (one.term, one.definition, *one.synonym, *one.antonym)}
    assert (len(test), len(dev), len(lessons)) == (32, 8, 2 * (84 - 20))
    assert not test & dev
    assert not taught & (test | dev)
    assert lessons == Course(make(seed=seed, disambiguation=bool(seed))).lessons()


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"synonyms": 0}, "crane"),
        ({"synonyms": 1}, "heron"),
        ({"synonyms": 1, "disambiguation": False}, "derrick"),
        ({"synonyms": 0, "translated": 1}, "grue"),
    ],
)
def test_the_three_switches_reword_definitions(make, tmp_path, options, word):
    if "translated" in options:
        options = options | {"translations": write_dictd(tmp_path / "d.index", {"crane": "crane\ngrue\n"})}
    lessons = Course(make("ambiguous", **options)).lessons()
    assert {lesson.definition.split()[2] for lesson in lessons if lesson.term.startswith("word")} == {word}


def test_losses_follow_their_equations(make):
    student = Student(make()).eval()
    encoder, rng = student.encoder, random.Random(0)
    entries = [
        (" ".join(rng.sample(list(MEANINGS), n)), " ".join(rng.sample(sorted(MEANINGS.values()), 4)))
        for n in range(1, 7)
    ]
    lessons = [Lesson(*entries[0], entries[1], entries[2]), Lesson(*entries[3], None, entries[4])]

    def states(*texts):
        return encoder.model(torch.tensor([encoder.tokenizer(*texts)["input_ids"]])).last_hidden_state[0]

    def vector(*texts):
        return torch.nn.functional.normalize(states(*texts).mean(0), dim=0)

    surprises = []
    for lesson in lessons:
        (ids,) = encoder.tokenize([lesson.term])
        masked = states("[MASK]" * len(ids), lesson.definition)[1 : 1 + len(ids)]
        logits = student.head(masked) @ encoder.model.embeddings.word_embeddings.weight.T
        surprises += -logits.log_softmax(1)[range(len(ids)), ids]
    pair = torch.stack([vector(*entries[0]) @ vector(*entries[other]) for other in (1, 2)]) / 0.05
    scores = (
        torch.stack([torch.stack([vector(a.definition) @ vector(b.term) for b in lessons]) for a in lessons]) / 0.05
    )
    contrast = -(scores.log_softmax(0).trace() + scores.log_softmax(1).trace()) / 4
    expected = sum(surprises) / len(surprises), -pair.log_softmax(0)[0], contrast
    torch.testing.assert_close(student.losses(lessons), expected, atol=1e-4, rtol=1e-4)


def test_a_tiny_dictionary_is_refused(make, tmp_path):
    with pytest.raises(InputError, match="needs 50 words"):
        pretrain_dictionary(make(write_wordnet(tmp_path)), Processes.alone())
