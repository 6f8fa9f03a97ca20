"""Rebuild the starter's WordNet triples and licence notice from Debian's wordnet-base (WordNet 3.0)."""

from collections.abc import Iterator
from itertools import takewhile

import pyarrow as pa
from pyarrow import parquet

from kgreason.data.wordnet import Synset, find_wordnet, read_synsets
from kgreason.graph.conceptnet import RELATIONS
from kgreason.storage import STARTER

# Each pointer has an opposite, so one direction is enough.
POINTERS = {
    "@": "IsA",
    "@i": "IsA",
    "#p": "PartOf",
    "#m": "PartOf",
    "%s": "MadeOf",
    "!": "Antonym",
    "*": "HasSubevent",
    ">": "Causes",
    "&": "RelatedTo",
    "=": "RelatedTo",
}
COMMON_SENSES = 2


def common_lemmas(synset: Synset) -> list[str]:
    """Nodes are words, not meanings, so a word's rare meanings would only add links that look wrong."""
    return [
        lemma.lower()
        for lemma, sense in zip(synset.lemmas, synset.senses, strict=True)
        if sense < COMMON_SENSES and len(lemma) > 1 and lemma.replace(" ", "").replace("-", "").isalpha()
    ]


def triples(synsets: dict[str, Synset]) -> Iterator[tuple[str, str, str]]:
    for synset in synsets.values():
        lemmas = common_lemmas(synset)
        yield from ((lemma, "RelatedTo", lemmas[0]) for lemma in lemmas[1:])
        for symbol, target, _ in synset.pointers:
            if symbol in POINTERS:
                # ConceptNet files a verb's hypernym under MannerOf, which is merged into HasSubevent.
                relation = "HasSubevent" if (symbol, synset.part_of_speech) == ("@", "verb") else POINTERS[symbol]
                for tail in common_lemmas(synsets[target])[:1]:
                    yield from ((head, relation, tail) for head in lemmas[: None if symbol[0] == "@" else 1])


def main() -> None:
    folder = find_wordnet()
    facts = sorted({fact for fact in triples(read_synsets(folder)) if fact[0] != fact[2]})
    row = {name: i for i, name in enumerate(sorted({name for head, _, tail in facts for name in (head, tail)}))}
    relations: list[list[int]] = [[] for _ in row]
    tails: list[list[int]] = [[] for _ in row]
    for head, relation, tail in facts:
        relations[row[head]].append(RELATIONS.index(relation))
        tails[row[head]].append(row[tail])
    schema = pa.schema({"name": pa.string(), "relations": pa.list_(pa.int8()), "tails": pa.list_(pa.int32())})
    parquet.write_table(
        pa.table([list(row), relations, tails], schema=schema),
        STARTER / "wordnet.parquet",
        compression="brotli",
        compression_level=11,
        use_dictionary=False,
        column_encoding={"name": "DELTA_BYTE_ARRAY"},
    )
    notice = takewhile(lambda line: line.startswith(" "), (folder / "data.noun").read_text().splitlines())
    (STARTER / "wordnet.LICENSE").write_text("".join(line.strip().partition(" ")[2] + "\n" for line in notice))
    print(f"{len(row):,} concepts, {len(facts):,} triples")


if __name__ == "__main__":
    main()
