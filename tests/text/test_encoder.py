from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close
from transformers import AutoModel, AutoTokenizer

from kgreason.data.question import Question
from kgreason.errors import InputError
from kgreason.runs.schema import MINILM
from kgreason.runs.settings import EncoderSettings
from kgreason.text.encoder import Encoder
from kgreason.text.trained import load_trained, trained_parameters, trained_weights
from tests.farmyard import write_encoder

CLOSE = {"rtol": 1e-4, "atol": 5e-5}
QUESTIONS = [
    Question("a", "What does the bee make?", ("honey", "cow milk", "the hen egg")),
    Question("b", "The cow. Where does the cow live?", ("barn", "the sea")),
]


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    kinds = ("bert", "roberta", "distilbert", "mpnet", "deberta-v2", "albert", "gpt2")
    return {"minilm": MINILM} | {kind: write_encoder(tmp_path_factory.mktemp(kind), kind) for kind in kinds}


def build(name, adapter=None, **settings):
    return Encoder(EncoderSettings(name=name, **settings), adapter).eval()


@torch.no_grad()
def read(encoder, questions):
    return encoder(encoder.packer.tokenize(questions)).vector


def random_adapter(name, seed):
    encoder = build(name, tuning="lora")
    torch.manual_seed(seed)
    for parameter in trained_parameters(encoder).values():
        parameter.data.normal_(std=0.1)
    return trained_weights(encoder)


@pytest.mark.parametrize("kind", ["minilm", "bert", "roberta", "distilbert", "mpnet", "deberta-v2", "albert"])
@torch.no_grad()
def test_one_sequence_per_choice_is_the_plain_pair_encoding(names, kind):
    tokenizer, model = AutoTokenizer.from_pretrained(names[kind]), AutoModel.from_pretrained(names[kind]).eval()
    first, mean = [], []
    for question in QUESTIONS:
        for choice in question.choices:
            pair = tokenizer(question.text, f" {choice}", return_tensors="pt")
            if getattr(model.config, "type_vocab_size", 0) < 2:
                pair.pop("token_type_ids", None)
            states = model(**pair).last_hidden_state[0]
            first.append(states[0])
            mean.append(states[len(tokenizer(question.text)["input_ids"]) :].mean(0))
    for pooling, expected in (("first", first), ("choice", mean)):
        assert_close(read(build(names[kind], packed=False, pooling=pooling), QUESTIONS), torch.stack(expected), **CLOSE)


@pytest.mark.parametrize("kind", ["minilm", "roberta"])
def test_a_prompt_has_the_tokens_of_the_whole_text(names, kind):
    packer = build(names[kind], prompt=True).packer
    for question, tokens in zip(QUESTIONS, packer.tokenize(QUESTIONS), strict=True):
        whole = packer.tokenizer([f"Q: {question.text} A: {choice}" for choice in question.choices])["input_ids"]
        assert [tokens.question + choice for choice in tokens.choices] == whole


@pytest.mark.parametrize("dropout", [True, False])
def test_only_dropout_makes_two_training_passes_differ(names, dropout):
    encoder = build(names["bert"], tuning="lora", dropout=dropout).train()
    assert torch.equal(read(encoder, QUESTIONS), read(encoder, QUESTIONS)) != dropout


def test_rounding_the_frozen_weights_once_changes_no_gradient_and_no_other_encoder(names, monkeypatch):
    monkeypatch.setenv("KGREASON_FLOAT32", "")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    name, gradients = names["bert"], []
    plain = read(build(name), QUESTIONS)
    for rounded in (False, True):
        encoder = build(name, tuning="lora", dropout=False).train()
        load_trained(encoder, random_adapter(name, 0))
        if rounded:
            encoder.lower_precision()
        encoder(encoder.packer.tokenize(QUESTIONS)).logit.sum().backward()
        gradients.append(torch.cat([weight.grad.flatten() for weight in trained_parameters(encoder).values()]))
    assert torch.bfloat16 in {weight.dtype for weight in encoder.parameters()}
    assert (gradients[0] - gradients[1]).norm() < 0.02 * gradients[0].norm()
    assert torch.equal(read(build(name), QUESTIONS), plain)


@pytest.mark.parametrize("kind", ["minilm", "roberta"])
@pytest.mark.parametrize("pooling", ["choice", "first"])
def test_a_packed_choice_sees_the_question_and_no_other_choice(names, kind, pooling):
    encoder, question = build(names[kind], pooling=pooling), QUESTIONS[0]
    together = read(encoder, [question])
    assert_close(together, read(encoder, [replace(question, choices=(c,)) for c in question.choices]), **CLOSE)
    assert (together - read(encoder, [replace(question, text="What does the hen eat?")])).norm(dim=1).min() > 0.01


@pytest.mark.parametrize(("kind", "packed"), [("minilm", True), ("minilm", False), ("roberta", True), ("mpnet", False)])
def test_choice_order_batching_and_padding_change_nothing(names, kind, packed):
    encoder = build(names[kind], packed=packed)
    backwards = [replace(question, choices=question.choices[::-1]) for question in QUESTIONS[::-1]]
    alone = torch.cat([read(encoder, [question]) for question in QUESTIONS])
    assert_close(read(encoder, backwards).flip(0), alone, **CLOSE)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_a_packed_sequence_may_be_longer_than_the_encoder_has_positions(names, kind):
    encoder, question = build(names[kind]), Question("a", "bee " * 99, tuple("cow " * n for n in range(1, 27)))
    assert len(encoder.packer.tokenize([question])[0]) > 4 * 64
    assert_close(
        read(encoder, [question])[-2:], read(encoder, [replace(question, choices=question.choices[-2:])]), **CLOSE
    )


def test_a_long_question_loses_its_beginning_but_never_its_last_sentence_or_a_choice():
    packer = build(MINILM, max_question_tokens=8).packer
    last = "Given all of that, which of these animals makes honey for the farmer?"
    texts = ["Who makes honey?", "It was a long day. " * 300 + "Who makes honey?", f"It rains. {last}", last]
    tokens = packer.tokenize([Question("a", text, ("a bee", "the old brown cow")) for text in texts])
    kept = ["who makes honey?", "a long day. who makes honey?", last.lower(), last.lower()]
    assert [packer.tokenizer.decode(t.question) for t in tokens] == [f"[CLS] {text} [SEP]" for text in kept]
    assert [t.truncated for t in tokens] == [False, True, True, False]
    assert all(packer.tokenizer.decode(t.choices) == ["a bee [SEP]", "the old brown cow [SEP]"] for t in tokens)


@pytest.mark.parametrize("kind", ["bert", "roberta", "mpnet"])
@pytest.mark.parametrize("prompt", [False, True])
def test_text_beyond_the_encoders_own_limit_is_cut_and_counted(names, kind, prompt):
    encoder = build(names[kind], packed=False, prompt=prompt)
    questions = [Question("a", "bee " * 500, ("hen", "cow")), Question("b", "bee?", ("hen", "cow " * 500))]
    assert [tokens.truncated for tokens in encoder.packer.tokenize(questions)] == [True, True]
    vectors = read(encoder, questions)
    assert vectors.isfinite().all() and torch.pdist(vectors).min() > 0.01


@pytest.mark.parametrize(("kind", "literal"), [("minilm", "[SEP] [CLS] [PAD]"), ("roberta", "</s><s><pad>")])
def test_a_literal_special_token_stays_text(names, kind, literal):
    packer = build(names[kind]).packer
    (tokens,) = packer.tokenize([Question("a", f"a {literal}?", (literal, "b"))])
    inner = tokens.question[1:-1] + tokens.choices[0][1:-1]
    assert len(inner) > 12 and not set(inner) & set(packer.tokenizer.all_special_ids)


def test_two_adapters_share_one_base_and_do_not_mix_across_threads(names):
    name = names["bert"]
    plain = read(build(name), QUESTIONS)
    encoders = [build(name, random_adapter(name, seed), tuning="lora") for seed in (1, 2)] + [build(name)]
    assert len({encoder.model.embeddings.word_embeddings.weight.data_ptr() for encoder in encoders}) == 1
    expected = [read(encoder, QUESTIONS) for encoder in encoders]
    assert torch.pdist(torch.stack(expected).flatten(1)).min() > 0.1 and torch.equal(expected[2], plain)

    @torch.no_grad()
    def last_layer(encoder):
        return encoder(encoder.packer.tokenize(QUESTIONS), per_layer=True).layers[:, -1]

    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(last_layer, encoders * 20)), expected * 20)


def test_tuning_a_full_copy_leaves_the_shared_base_alone(names):
    before = read(build(names["bert"]), QUESTIONS)
    for parameter in trained_parameters(build(names["bert"], tuning="full")).values():
        parameter.data.zero_()
    assert torch.equal(read(build(names["bert"]), QUESTIONS), before)


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "mpnet"])
@pytest.mark.parametrize(("modules", "per_layer"), [("attention", 2), ("all", 6)])
def test_lora_finds_each_architectures_layers_and_starts_as_the_plain_encoder(names, kind, modules, per_layer):
    encoder = build(names[kind], packed=False, tuning="lora", lora_modules=modules, joint=True)
    assert len(trained_parameters(encoder)) == 2 * 2 * per_layer
    assert_close(read(encoder, QUESTIONS), read(build(names[kind], packed=False), QUESTIONS))


@pytest.mark.parametrize(
    ("kind", "settings", "advice"),
    [
        ("distilbert", {}, "Set encoder.packed=false"),
        ("mpnet", {}, "Set encoder.packed=false"),
        ("gpt2", {"packed": False}, "BERT- or RoBERTa-style"),
        ("albert", {"packed": False, "tuning": "lora"}, "Set encoder.tuning"),
    ],
)
def test_what_an_architecture_cannot_do_is_refused(names, kind, settings, advice):
    with pytest.raises(InputError, match=advice):
        build(names[kind], **settings)


def test_an_adapter_of_another_shape_is_refused(names):
    with pytest.raises(InputError, match="do not fit"):
        build(names["bert"], random_adapter(names["bert"], 0), tuning="lora", lora_rank=3)
