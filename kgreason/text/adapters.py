"""Trainable copies of a pretrained model. LoRA copies share one base in memory, and never its state."""

import copy
import threading
from functools import cache
from typing import Any, Literal

from torch import nn

from kgreason.devices import default_device
from kgreason.text.pretrained import identity, load_pretrained

_ATTENTION = r".*\.(query|value|q|v|q_lin|v_lin)"
_loading = threading.Lock()


def adaptable(
    name: str,
    tuning: Literal["frozen", "lora", "full"],
    rank: int = 8,
    modules: Literal["attention", "all"] = "all",
    *,
    masked_lm: bool = False,
) -> tuple[Any, Any]:
    """The tokenizer, and a private copy of the model in which exactly the tuned weights require gradients."""
    with _loading:
        tokenizer, base = _base(name, identity(name), masked_lm)
    shared = {} if tuning == "full" else {id(weight): weight for weight in base.parameters()}
    model = copy.deepcopy(base, shared)
    if tuning == "full":
        model.requires_grad_(True)
    if tuning == "lora":
        from peft import LoraConfig, inject_adapter_in_model

        linear = [path for path, module in model.named_modules() if isinstance(module, nn.Linear) and ".layer." in path]
        targets = _ATTENTION if modules == "attention" else linear
        inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets), model)
    return tokenizer, model.eval()


@cache
def _base(name: str, content: str, masked_lm: bool) -> tuple[Any, Any]:
    tokenizer, model = load_pretrained(name, masked_lm=masked_lm)
    return tokenizer, model.requires_grad_(False).to(default_device())
