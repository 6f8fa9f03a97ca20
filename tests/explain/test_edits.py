import base64
import re
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgreason.errors import InputError
from kgreason.explain.edits import NO_EDITS, Edits, Triple, parse_triple

FACT = Triple("guitar", "IsA", "instrument")
triples = st.lists(st.builds(Triple, st.text(), st.text(), st.text()), max_size=3).map(tuple)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(triples, triples, st.none() | st.floats(0, 1), st.booleans(), st.lists(st.text(), max_size=2).map(tuple))
def test_edits_survive_an_address(drop, add, share, all_open, relations):
    edits = Edits(share=share, all_open=all_open, add=add, drop=drop, drop_relations=relations)
    assert re.fullmatch(r"[A-Za-z0-9_-]*", edits.to_text())
    assert Edits.from_text(edits.to_text()) == edits


def packed(content):
    return base64.urlsafe_b64encode(zlib.compress(content)).decode()


@pytest.mark.parametrize(
    "text",
    ["é", "abcde", NO_EDITS.dropping(FACT).to_text()[:20], packed(b'{"drop": [["a"]]}'), packed(b" " * 2**21 + b"{}")],
    ids=["not base64", "not zlib", "cut short", "not a triple", "too long"],
)
def test_a_damaged_address_is_refused(text):
    with pytest.raises(InputError, match="damaged"):
        Edits.from_text(text)


def test_a_second_click_takes_the_first_back():
    dropped, restored = NO_EDITS.toggling(FACT, kept=True), NO_EDITS.toggling(FACT, kept=False)
    assert (dropped.drop, restored.restore) == ((FACT,), (FACT,))
    assert not dropped.toggling(FACT, kept=False)
    assert not restored.toggling(FACT, kept=True)


def test_the_later_edit_wins():
    assert NO_EDITS.dropping(FACT).restoring(FACT) == Edits(restore=(FACT,))
    assert NO_EDITS.restoring(FACT).dropping_relations("IsA") == Edits(drop_relations=("IsA",))
    assert NO_EDITS.dropping(FACT).restoring_relations("IsA") == Edits(restore_relations=("IsA",))


def test_triples_from_text():
    assert parse_triple(" guitar, IsA ,instrument") == FACT
    assert parse_triple('"Paris, Texas",IsA,town').head == "Paris, Texas"
    for text in ("", "a,b", "a,,c", "a,b,c,d"):
        with pytest.raises(InputError, match="HEAD,RELATION,TAIL"):
            parse_triple(text)


def test_limits():
    for share in (-0.1, 1.5, float("nan")):
        with pytest.raises(InputError, match="between 0 and 1"):
            Edits(share=share)
    with pytest.raises(InputError, match="limit is 100"):
        NO_EDITS.adding(*[(str(n), "IsA", "number") for n in range(101)])
