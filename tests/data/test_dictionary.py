import pytest

from kgreason.data.dictionary import Sense, find_dictionary, is_bilingual
from kgreason.errors import InputError
from tests.dictionaries import write_dictd, write_wordnet

ARTICLES = {
    "fen": "fen /fɛn/\nmarécage, marais\n",
    "crane": 'crane /kreɪn/ <n>\n1. grue <fem>\n      "an example" - un exemple\n2. [tech.] treuil\n',
}


def test_wordnet_gives_definitions_counts_synonyms_and_antonyms(tmp_path):
    senses = find_dictionary(write_wordnet(tmp_path)).senses()
    assert [sense for sense in senses if sense.term == "crane"] == [
        Sense("crane", "machine lifts steel beams", 3, ("derrick",)),
        Sense("crane", "bird wades marsh water", 1),
    ]
    assert Sense("damp", "slightly wet", 2, ("moist",), (("arid", "very dry"),)) in senses
    assert Sense("moist", "slightly wet", 5, ("damp",)) in senses


def test_freedict_is_found_by_name_and_loses_its_markup(tmp_path, monkeypatch):
    write_dictd(tmp_path / "freedict/freedict-eng-fra.index", ARTICLES)
    monkeypatch.setenv("KGREASON_DATA", str(tmp_path))
    dictionary = find_dictionary("freedict-eng-fra")
    assert is_bilingual(str(dictionary.path))
    assert dictionary.senses() == [Sense("fen", "marécage, marais"), Sense("crane", "grue"), Sense("crane", "treuil")]


def test_a_table_keeps_each_sense_once_and_its_fingerprint_follows_its_content(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text('Meaning,Note,Word\n"wet, low land",x,fen\n"wet, low land",y,fen\na coin,,fen\n')
    assert find_dictionary(str(path)).senses() == [Sense("fen", "wet, low land"), Sense("fen", "a coin")]
    before = find_dictionary(str(path)).fingerprint
    path.write_text("term,definition\nfen,a coin\n")
    assert find_dictionary(str(path)).fingerprint != before


def test_the_starter_has_a_glossary():
    assert "ladle" in {sense.term for sense in find_dictionary("starter").senses()}


@pytest.mark.parametrize(
    ("source", "damaged", "content", "message"),
    [
        ("wordnit", None, None, "no dictionary"),
        ("wn", "wn/index.verb", None, "has no index.verb"),
        ("wn", "wn/data.noun", b"00000001 03", "damaged"),
        ("fd.index", "fd.dict.dz", None, "fd.dict.dz beside it"),
        ("fd.index", "fd.dict.dz", b"plain", "not a whole dictd"),
        ("fd.index", "fd.index", b"fen\t?\t!", "not a whole dictd"),
        ("fd.index", "fd.index", b"", "no entries"),
        ("t.csv", "t.csv", b"term,definition\nfen,\nbog,mud\n", "definition is empty"),
        ("t.csv", "t.csv", b"term,definition\nfen," + b"x" * 6000, "limit"),
        ("freedict-aaa-bbb", None, None, "dict-freedict-aaa-bbb"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_dictionary_is_refused_by_cause(tmp_path, monkeypatch, source, damaged, content, message):
    monkeypatch.chdir(tmp_path)
    write_wordnet(tmp_path / "wn")
    write_dictd(tmp_path / "fd.index", ARTICLES)
    if content is not None:
        (tmp_path / damaged).write_bytes(content)
    elif damaged:
        (tmp_path / damaged).unlink()
    with pytest.raises(InputError, match=message):
        find_dictionary(source).senses()
