"""Words as grounding compares them: without case, accents or inflection."""

# ruff: noqa: SIM905 (word lists read best as text)
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

PRONOUNS = frozenset("i me my you your he him his she her it its we us our they them their".split())
STOP_WORDS = PRONOUNS | frozenset(
    """, a about above after again against all am an and any are aren't as at be because been before being below between
    both but by can can't cannot couldn't did didn't do does doesn't doing don't down during each few for from further
    had hadn't has hasn't have haven't having here hers herself himself how i'm if in into is isn't itself just more
    most myself no nor not now of off on once only or other ours ourselves out over own same should shouldn't so some
    such than that the theirs themselves then there these this those through to too under until up very was wasn't were
    weren't what when where which while who whom why will with won't wouldn't yours yourself yourselves""".split()
)
FILLER = frozenset(
    "actually likely possibly want make someone somebody everybody something one sometimes would could".split()
)
# Forms of common verbs that simplemma leaves alone or takes to an archaic spelling ("playing" to "playe").
_MISREAD = {
    form: forms.split()[0]
    for forms in """buy buying, cancel cancelled cancelling, cut cutting, determine determining, develop developed,
    envy envied envying, fill filling, fix fixed fixing, go gone, greed, grow growing, guard guarded guarding,
    hear hearing, label labelled labelling, live living, mix mixed mixing, play playing, prefer preferred preferring,
    serve serving, sing singing, sit sitting, swear swore swearing, swing swinging, thank thanked thanking,
    think thinking, travel travelling, write writing""".split(",")
    for form in forms.split()
}

# Punctuation that ends a clause is the word ",", so that no phrase runs across it.
_WORD = re.compile(r"[^\W_](?:[^\W_]|[\u0300-\u036f]|['’](?=[^\W_]))*|[,.;:?!](?=\s)")
_ACCENT = re.compile(r"[\u0300-\u036f]")


def split_words(text: str) -> list[str]:
    """The words of `text`, folded."""
    return [_fold(word) for word in _WORD.findall(text)]


def word_spans(text: str) -> list[tuple[int, int]]:
    """Where each of `split_words(text)` starts and ends."""
    return [match.span() for match in _WORD.finditer(text)]


@lru_cache(2**17)
def lemma(word: str) -> str:
    """The dictionary form of a folded English word."""
    from simplemma import lemmatize

    return word if word in STOP_WORDS else _MISREAD.get(word) or _fold(lemmatize(word, "en"))


def has_content(words: Sequence[str]) -> bool:
    """Whether any word is neither a stop word nor filler."""
    return any(word not in STOP_WORDS and word not in FILLER and lemma(word) not in FILLER for word in words)


@lru_cache(2**17)
def _fold(word: str) -> str:
    if word in ",.;:?!":
        return ","
    return _ACCENT.sub("", unicodedata.normalize("NFKD", word)).casefold().replace("’", "'").removesuffix("'s")
