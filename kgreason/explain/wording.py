"""Triples as English."""

import re

from kgreason.explain.edits import Triple

_PHRASES = {
    "Antonym": "is the opposite of",
    "AtLocation": "is found at",
    "CapableOf": "can",
    "Causes": "causes",
    "CreatedBy": "is created by",
    "Desires": "wants",
    "HasContext": "is a term of",
    "HasProperty": "is",
    "HasSubevent": "involves",
    "IsA": "is a kind of",
    "MadeOf": "is made of",
    "NotCapableOf": "cannot",
    "NotDesires": "does not want",
    "PartOf": "is part of",
    "ReceivesAction": "can be",
    "RelatedTo": "is related to",
    "UsedFor": "is used for",
}


def in_words(triple: Triple) -> str:
    """A relation that ConceptNet lacks is written as its own name: `may_cause` gives "may cause"."""
    spaced = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda capital: f" {capital[0].lower()}", triple.relation)
    return f"{triple.head} {_PHRASES.get(triple.relation, spaced.replace('_', ' '))} {triple.tail}"
