"""A user's own small project: a graph, questions, a recipe and a tiny random encoder, all in one folder."""

import itertools
import json

import torch

from kgreason.data.question import Question
from kgreason.runs.recipe import load_recipe
from kgreason.runs.store import open_checkpoint
from kgreason.training.sweep import train

ANIMALS = {
    "bee": ("honey", "hive", "nectar"),
    "cow": ("milk", "barn", "grass"),
    "hen": ("egg", "coop", "grain"),
    "sheep": ("wool", "meadow", "clover"),
    "spider": ("silk", "web", "fly"),
    "oyster": ("pearl", "sea", "plankton"),
}
ASKS = ["What does the {} make?", "Where does the {} live?", "What does the {} eat?"]
TRIPLES = [
    *(
        (animal, r, t)
        for animal, own in ANIMALS.items()
        for r, t in zip(("makes", "livesIn", "eats"), own, strict=True)
    ),
    *((animal, "IsA", "animal") for animal in ANIMALS),
    *((own[2], "AtLocation", own[1]) for own in ANIMALS.values()),
    *((own[0], "AtLocation", own[1]) for own in ANIMALS.values()),
]
WORDS = sorted({word for triple in TRIPLES for word in triple[::2]} | set(" ".join(ASKS).lower().split()) - {"{}"})

RECIPE = """
models = ["qagnn-ibks"]
data = { train = "train.jsonl", dev = "dev.jsonl", graph = "farm.csv" }
retrieval = { concept_encoder = "encoder" }
encoder = { name = "encoder", lora_rank = 2, schedule = { epochs = 2, batch_size = 8, learning_rate = 1e-2 } }
backbones = { qagnn = { width = 8, heads = 2 }, greaselm = { width = 8, heads = 2, fused_layers = 1 } }
selector = { width = 8 }
training = { epochs = 2, batch_size = 8, learning_rate = 1e-2 }
"""


def questions(lead=""):
    """18 questions with two to four choices. `lead` makes them other questions."""
    animals, made = list(ANIMALS), []
    for number, (place, kind) in enumerate(itertools.product(range(len(animals)), range(len(ASKS)))):
        count = 2 + (place + kind) % 3
        choices = [ANIMALS[animals[(place + step) % len(animals)]][kind] for step in range(count)]
        answer = (number // 2) % count
        choices[0], choices[answer] = choices[answer], choices[0]
        made.append(Question(f"q{number}", lead + ASKS[kind].format(animals[place]), tuple(choices), answer))
    return made


def write_questions(path, items):
    rows = [{"id": q.id, "question": q.text, "choices": q.choices, "answer": "ABCD"[q.answer]} for q in items]
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def write_graph(path, triples=TRIPLES):
    path.write_text("".join(f"{','.join(row)}\n" for row in [("head", "relation", "tail"), *triples]))


def write_encoder(folder, kind="bert", seed=0, positions=64, **config):
    """A two-layer model of any `kind` that transformers knows, with weights large enough to tell texts apart."""
    from tokenizers import pre_tokenizers
    from transformers import AutoConfig, AutoModel, BertTokenizer, MPNetTokenizer, RobertaTokenizer

    def numbered(*tokens):
        return {token: number for number, token in enumerate(tokens)}

    words = [*dict.fromkeys(word.rstrip("?") for word in WORDS), "?", ".", "[", "]", "sep"]
    if kind == "roberta":
        letters = sorted(pre_tokenizers.ByteLevel.alphabet())
        tokenizer = RobertaTokenizer(vocab=numbered("<s>", "<pad>", "</s>", "<unk>", "<mask>", *letters), merges=[])
    elif kind == "mpnet":
        tokenizer = MPNetTokenizer(vocab=numbered("<s>", "<pad>", "</s>", "[UNK]", "<mask>", *words))
    else:
        tokenizer = BertTokenizer(vocab=numbered("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words))
    tokenizer.save_pretrained(folder)
    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}
    shape |= {"intermediate_size": 16, "hidden_dim": 16, "vocab_size": len(tokenizer)}
    shape |= {"type_vocab_size": 1} if kind == "roberta" else {}
    torch.manual_seed(seed)
    settings = AutoConfig.for_model(kind, max_position_embeddings=positions, **shape | config)
    AutoModel.from_config(settings).save_pretrained(folder)
    return str(folder)


class Farm:
    """Everything is written under `folder`, and checkpoints go to `folder/out`."""

    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"
        write_encoder(folder / "encoder")
        write_graph(folder / "farm.csv")
        write_questions(folder / "train.jsonl", questions())
        write_questions(folder / "dev.jsonl", questions("The animal. "))
        (folder / "farm.toml").write_text(RECIPE)

    def recipe(self, changes=None, name=None):
        return load_recipe(self.folder / "farm.toml", changes, name)

    def train(self, changes=None, name=None, out=None):
        """The last checkpoint of the recipe with these dotted `changes`."""
        out = out or self.out
        return open_checkpoint(out / train(self.recipe(changes, name), out=out)[-1].name)


def contents(folder):
    """Every file under `folder`, by its relative path."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
