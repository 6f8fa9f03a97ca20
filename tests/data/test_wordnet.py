import tarfile

import pytest

from kgreason.data.wordnet import ARCHIVE, Pointer, Synset, find_wordnet, read_synsets

NOTICE = "  1 A licence comes first.\n"
FILES = {
    "data.noun": "00000010 06 n 02 Fiddle 0 small_violin 0 002 @ 00000020 n 0000 + 00000030 s 0201 | made up  \n"
    "00000020 06 n 01 fiddle 1 000 | another; with a | in it\n",
    "index.noun": "fiddle n 2 1 @ 2 1 00000020 00000010\nsmall_violin n 1 0 1 0 00000010\n",
    "data.adj": "00000030 00 s 01 tiny(a) 0 000 | very small\n",
    "index.adj": "tiny a 1 0 1 0 00000030\n",
    "cntlist.rev": "fiddle%1:06:00:: 2 4\ntiny%5:00:00:small:00 1 9\n",
    **dict.fromkeys(["data.verb", "index.verb", "data.adv", "index.adv"], ""),
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "dict").mkdir()
    for name, text in FILES.items():
        (tmp_path / "dict" / name).write_text(NOTICE + text)
    return tmp_path / "dict"


def test_synsets_are_read_with_their_pointers_and_sense_order(folder):
    pointers = Pointer("@", "n00000020", None), Pointer("+", "a00000030", (1, 0))
    assert list(read_synsets(folder).values()) == [
        Synset("n00000010", "noun", ("Fiddle", "small violin"), (1, 0), (4, 0), "made up", pointers),
        Synset("n00000020", "noun", ("fiddle",), (0,), (0,), "another; with a | in it", ()),
        Synset("a00000030", "adj", ("tiny",), (0,), (9,), "very small", ()),
    ]


def test_a_copy_is_found_packed_or_unpacked(folder, tmp_path, monkeypatch, empty_home):
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path / "nowhere"))
    monkeypatch.setenv("KGREASON_DATA", str(tmp_path))
    (tmp_path / "wordnet").mkdir()
    with tarfile.open(tmp_path / ARCHIVE.path, "w:gz") as archive:
        archive.add(folder, "dict")
    assert read_synsets(find_wordnet()) == read_synsets(folder)
    monkeypatch.setenv("WNSEARCHDIR", str(folder))
    assert find_wordnet() == folder
    assert folder.rename(tmp_path / "wordnet/dict") == find_wordnet()
