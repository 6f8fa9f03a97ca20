"""Made-up dictionaries in their real formats, and a tiny encoder that knows their words."""

import base64
import gzip
import re
from collections import defaultdict

import torch

from kgreason.data.wordnet import PARTS_OF_SPEECH

# Lemmas with their counts, the gloss, and the position of the synset that holds the first lemma's antonym.
SYNSETS = [
    ({"crane": 3, "derrick": 0}, 'machine lifts steel beams; "the crane swung round"', None),
    ({"crane": 1}, "bird wades marsh water", None),
    ({"marsh": 0, "fen": 0}, "wet land", None),
    ({"bird": 90}, "animal with wings", None),
    ({"water": 400}, "clear liquid", None),
    ({"steel": 40}, "hard metal", None),
    ({"damp": 2, "moist": 5}, "slightly wet", 7),
    ({"arid": 1}, "very dry", 6),
    ({"steel_drum": 0}, "musical instrument", None),
    ({"birds": 0}, "a comedy", None),
    ({"might": 2}, "strength", None),
    ({"a": 0}, "a letter", None),
]


def write_wordnet(folder, synsets=SYNSETS):
    data, offsets, counts = [], defaultdict(list), []
    for number, (lemmas, gloss, antonym) in enumerate(synsets):
        pointers = "000" if antonym is None else f"001 ! {antonym:08} n 0101"
        data.append(f"{number:08} 03 n {len(lemmas):02x} {' 0 '.join(lemmas)} 0 {pointers} | {gloss}")
        for lemma, count in lemmas.items():
            offsets[lemma].append(f"{number:08}")
            counts.append(f"{lemma}%1:03:00:: {len(offsets[lemma])} {count}")
    index = [f"{lemma} n {len(own)} 0 {len(own)} 0 {' '.join(own)}" for lemma, own in offsets.items()]
    files = {f"{kind}.{part}": [] for kind in ("data", "index") for part in PARTS_OF_SPEECH.values()}
    folder.mkdir(exist_ok=True)
    for name, lines in (files | {"data.noun": data, "index.noun": index, "cntlist.rev": counts}).items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
    return str(folder)


def write_dictd(index, articles):
    """`articles` maps each headword to its article."""
    body, lines = b"", []
    for word, article in {"00databaseshort": "About\nA dictionary\n", **articles}.items():
        numbers = [base64.b64encode(n.to_bytes(3)).decode() for n in (len(body), len(article.encode()))]
        lines.append("\t".join([word, *numbers]))
        body += article.encode()
    index.parent.mkdir(parents=True, exist_ok=True)
    index.write_text("\n".join(lines), "utf-8")
    index.with_suffix(".dict.dz").write_bytes(gzip.compress(body))
    return str(index)


def write_encoder(folder, synsets=SYNSETS, layers=2):
    """A random BERT without positions, so that texts with the same words are close."""
    from transformers import BertConfig, BertModel, BertTokenizer

    words = sorted(set(re.findall(r"[a-z]+", str(synsets))))
    vocabulary = {word: n for n, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    shape = {"hidden_size": 48, "intermediate_size": 48, "num_attention_heads": 2, "num_hidden_layers": layers}
    torch.manual_seed(0)
    model = BertModel(BertConfig(vocab_size=len(vocabulary), **shape))
    model.embeddings.position_embeddings.weight.data.zero_()
    model.embeddings.token_type_embeddings.weight.data.zero_()
    model.save_pretrained(folder)
    return str(folder)
