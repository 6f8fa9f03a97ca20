import numpy as np
import pytest
import torch

from kgreason.data.question import Question
from kgreason.errors import InputError
from kgreason.runs.dictionary import DictionarySettings
from kgreason.text.entries import Entry, Lookup, dictionary_fingerprint
from kgreason.text.pretrained import load_pretrained
from kgreason.text.sentences import unit
from tests.dictionaries import write_dictd, write_encoder, write_wordnet

MARSH = Question("1", "Cranes: which bird wades marsh water?", ("an arid fen", "Steel Drums", "water"))
SITE = Question("2", "What machine lifts steel beams?", ("crane", "a bird"))


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dictionary")
    source, encoder = write_wordnet(folder / "wordnet"), write_encoder(folder / "encoder")
    return DictionarySettings(source=source, encoder=encoder, injection="layerwise")


def lookup(settings, **changes):
    return Lookup(settings.model_copy(update=changes), None)


def terms(settings, text, **changes):
    return [entry.term for entry in lookup(settings, **changes).entries([Question("", text, ("x", "y"))]).row(0)]


def test_rows_hold_the_rare_words_in_the_sense_of_their_context(settings):
    entries = lookup(settings).entries([MARSH, SITE])
    asked = [
        Entry("Cranes", "crane", "bird wades marsh water", 1, 2, False),
        Entry("marsh", "marsh", "wet land", 0, 1, False),
    ]
    assert entries.row(1) == [*asked, Entry("Steel Drums", "steel drum", "musical instrument", 0, 1, True)]
    assert entries.row(2) == asked
    assert entries.row(3) == [Entry("crane", "crane", "machine lifts steel beams", 0, 2, True)]
    assert entries.ptr.tolist() == [0, 4, 7, 9, 10, 10]
    assert entries.take(np.array([3, 3, 4])).ptr.tolist() == [0, 1, 2, 2]


def test_frequency_decides_what_is_looked_up(settings):
    text = "A moist bird might be damp, damp birds; steel, drum, fen"
    assert terms(settings, text) == ["moist", "damp", "fen"]
    assert terms(settings, text, max_entries=2) == ["damp", "fen"]
    assert terms(settings, text, rare_count=40, max_entries=9) == ["moist", "damp", "steel", "fen"]


def test_one_sense_means_the_most_frequent(settings):
    assert lookup(settings, max_senses=1).entries([MARSH]).row(2)[0].definition == "machine lifts steel beams"


def test_a_table_is_all_rare_and_freedict_borrows_counts(settings, tmp_path, monkeypatch):
    (table := tmp_path / "mine.csv").write_text("term,definition\nwater,H2O\nfen,a coin\n")
    assert terms(settings, "fen water", source=str(table)) == ["fen", "water"]
    assert terms(settings, "fen water", source=str(table), frequencies=settings.source) == ["fen"]
    monkeypatch.setenv("KGREASON_DATA", str(tmp_path))
    write_wordnet(tmp_path / "wordnet")
    index = write_dictd(tmp_path / "d.index", {"water": "water\neau\n", "fen": "fen\nmarais\n"})
    assert terms(settings, "fen water", source=index) == ["fen"]


def test_other_questions_and_choice_order_change_nothing(settings):
    together = lookup(settings).entries([SITE, MARSH])
    alone = lookup(settings).entries([Question("", MARSH.text, MARSH.choices[::-1])])
    assert [alone.row(row) for row in (2, 1, 0)] == [together.row(row) for row in (2, 3, 4)]
    assert np.array_equal(alone.vectors[alone.slots[::-1]], together.vectors[together.slots[2:]])


def test_vectors_are_each_layers_mean_state(settings, empty_home):
    entries = lookup(settings).entries([MARSH])
    tokenizer, model = load_pretrained(settings.encoder)
    for entry, stored in zip(entries.table[1:], entries.vectors[1:], strict=True):
        ids = torch.tensor([tokenizer(entry.term, entry.definition)["input_ids"]])
        layers = torch.cat(model(ids, output_hidden_states=True).hidden_states[1:]).mean(1).detach().numpy()
        np.testing.assert_allclose(unit(stored), unit(layers), atol=0.005)
    last = lookup(settings, injection="attention").entries([MARSH]).vectors
    assert np.array_equal(last, entries.vectors[:, -1:])


def test_known_questions_need_no_encoder(settings, empty_home):
    assert not lookup(settings).knows([MARSH])
    lookup(settings).entries([MARSH])
    again = lookup(settings)
    assert again.knows([MARSH])
    assert not again.knows([SITE])
    again.entries([MARSH])
    assert "encoder" not in vars(again)


def test_without_any_entry_the_width_is_still_known(settings):
    entries = lookup(settings).entries([Question("", "???", ("水", "bird"))])
    assert (len(entries), entries.vectors.shape[-1], entries.row(0)) == (2, 48, [])


def test_the_fingerprint_is_the_contents(settings, tmp_path):
    copy = settings.model_copy(update={"source": write_wordnet(tmp_path)})
    assert dictionary_fingerprint(copy) == dictionary_fingerprint(settings)
    (tmp_path / "cntlist.rev").write_text("")
    assert dictionary_fingerprint(copy) != dictionary_fingerprint(settings)
    with pytest.raises(InputError, match="no dictionary"):
        dictionary_fingerprint(DictionarySettings(source=str(tmp_path / "gone.csv")))
