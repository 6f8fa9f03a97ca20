"""The paper-size recipes need a GPU and large downloads to finish. A tiny stand-in shows that each trains and saves."""

import pytest
import transformers

from kgreason.data.questions import load_questions
from kgreason.runs.recipe import load_recipe, recipe_names
from kgreason.runs.schema import MINILM
from kgreason.runs.store import open_checkpoint
from kgreason.training.evaluation import predict
from kgreason.training.predictor import load_predictor
from kgreason.training.sweep import train

PAPER = [name for name in recipe_names() if load_recipe(name).runs()[0].settings.encoder.tuning == "full"]


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-in")
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    config = transformers.BertConfig(
        vocab_size=len(tokenizer), hidden_size=8, num_hidden_layers=5, num_attention_heads=2, intermediate_size=8
    )
    transformers.set_seed(0)
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def test_the_papers_encoders_all_have_a_recipe():
    encoders = {load_recipe(name).runs()[0].settings.encoder.name.rpartition("/")[2] for name in PAPER}
    assert encoders == {
        "bert-base-uncased",
        "bert-large-uncased",
        "roberta-large",
        "aristo-roberta",
        "SapBERT-from-PubMedBERT-fulltext",
    }


@pytest.mark.parametrize("name", PAPER)
def test_recipe_starts_steps_and_saves(name, stand_in, tmp_path):
    own = load_recipe(name).runs()[0].settings
    # The others extend this recipe, so each model runs once here and one model stands for each of the rest.
    every_model = name == "csqa-roberta-large"
    changes = {
        "data": {"train": "starter:train", "dev": "starter:dev", "test": "none", "limit": 2},
        "encoder": {"name": stand_in, "frozen_epochs": 0},
        "training.epochs": 1,
        # The slow scorer gives every model the same subgraphs, so the single models try it.
        "retrieval.relevance_lm": stand_in if own.retrieval.relevance_lm and not every_model else "none",
    }
    if own.dictionary.injection != "none":
        small = {"source": "starter", "entries": 32, "held_out": 8, "translations": "none", "schedule.epochs": 1}
        changes["dictionary"] = {"source": "starter", "encoder": stand_in, "pretraining": small}
    recipe = load_recipe(name, changes)
    models = recipe.plan.models if every_model else recipe.plan.models[-1:]

    records = train(recipe, models, tmp_path)

    assert [record.settings.model for record in records] == models
    for record in records:
        checkpoint = open_checkpoint(tmp_path / record.name)
        tuned = checkpoint.weights().arrays["encoder.model.embeddings.LayerNorm.bias"]
        assert tuned.any(), "the encoder's bias starts at zero, and a joint step moves it"
        (prediction,) = predict(load_predictor(checkpoint), load_questions("starter:dev").questions[:1])
        assert sum(prediction.probabilities) == pytest.approx(1, abs=1e-5)
