"""Rebuild the starter's WordNet triples and licence notice from Debian's wordnet-base (WordNet 3.0)."""

from collections.abc import Iterator
from itertools import combinations, product, takewhile

import pyarrow as pa
from pyarrow import parquet

from kgreason.data.wordnet import Synset, find_wordnet, read_synsets
from kgreason.graph.conceptnet import RELATIONS
from kgreason.storage import STARTER

# Of a pointer and its opposite, one is enough.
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
    "+": "RelatedTo",
    "^": "RelatedTo",
    "\\": "RelatedTo",
}
SYMMETRIC = ("Antonym", "RelatedTo")
COMMON_SENSES = 3
MAX_SISTERS = 100


def usable_lemmas(synset: Synset) -> list[str]:
    """Nodes are words, not meanings, so rare meanings would add links that look wrong. Rare names only take space."""
    return [
        lemma.lower()
        for lemma, sense, count in zip(synset.lemmas, synset.senses, synset.counts, strict=True)
        if (count or (sense < COMMON_SENSES and lemma.islower()))
        and len(lemma) > 1
        and lemma.replace(" ", "").replace("-", "").isalpha()
    ]


def triples(synsets: dict[str, Synset]) -> Iterator[tuple[str, str, str]]:
    usable = {key: usable_lemmas(synset) for key, synset in synsets.items()}
    # Words that occur in WordNet's tagged texts get every link, as common words do in ConceptNet.
    common = {lemma for s in synsets.values() for lemma, count in zip(s.lemmas, s.counts, strict=True) if count}

    def names(key: str) -> list[str]:
        return [lemma for position, lemma in enumerate(usable[key]) if position == 0 or lemma in common]

    def linked(key: str, symbol: str) -> list[str]:
        return [pointer.target for pointer in synsets[key].pointers if pointer.symbol == symbol]

    for key, synset in synsets.items():
        # ConceptNet files a verb's hypernym under MannerOf, which is merged into HasSubevent.
        relations = POINTERS | {"@": "HasSubevent"} if synset.part_of_speech == "verb" else POINTERS
        yield from ((min(a, b), "RelatedTo", max(a, b)) for a, b in product(usable[key], names(key)))
        for symbol, target, words in synset.pointers:
            if symbol not in relations:
                continue
            pairs = list(product(names(key), names(target)))
            if words:
                head, tail = synset.lemmas[words[0]], synsets[target].lemmas[words[1]]
                pairs = [(head, tail)] if head in common and head in usable[key] and tail in usable[target] else []
            for head, tail in pairs:
                head, tail = sorted((head, tail)) if relations[symbol] in SYMMETRIC else (head, tail)
                yield head, relations[symbol], tail
        if synset.part_of_speech == "noun":
            heads = common.intersection(usable[key])
            for grandparent in (above for parent in linked(key, "@") for above in linked(parent, "@")):
                yield from product(heads, ["IsA"], usable[grandparent][:1])
            sisters = sorted(common.intersection(name for child in linked(key, "~") for name in usable[child][:1]))
            if len(sisters) <= MAX_SISTERS:
                yield from ((a, "RelatedTo", b) for a, b in combinations(sisters, 2))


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
