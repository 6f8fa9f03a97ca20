"""Trainable copies of a pretrained model. LoRA copies share one base in memory, and never its state."""

import copy
import re
from functools import cache
from typing import Any, Literal

from torch import nn

from kgreason.devices import default_device
from kgreason.errors import InputError
from kgreason.text.pretrained import LOADING, identity, load_pretrained

_TARGETS = {"attention": r".*\.(query|value|q|v|q_lin|v_lin)", "all": r".*\.layer\..*"}


def adaptable(
    name: str,
    tuning: Literal["frozen", "lora", "full"],
    rank: int = 8,
    modules: Literal["attention", "all"] = "all",
    *,
    masked_lm: bool = False,
) -> tuple[Any, Any]:
    """The tokenizer, and a private copy of the model in which exactly the tuned weights require gradients."""
    with LOADING:
        tokenizer, base = _base(name, identity(name), masked_lm)
    shared = {} if tuning == "full" else {id(weight): weight for weight in base.parameters()}
    model = copy.deepcopy(base, shared)
    if tuning == "full":
        model.requires_grad_(True)
    if tuning == "lora":
        with LOADING:
            from peft import LoraConfig, inject_adapter_in_model

        linear = [path for path, module in model.named_modules() if isinstance(module, nn.Linear)]
        targets = [path for path in linear if re.fullmatch(_TARGETS[modules], path)]
        if not targets:
            raise InputError(f"LoRA finds no layers that it knows in {name}. Set encoder.tuning to full or frozen.")
        inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets), model)
    return tokenizer, model.eval()


@cache
def _base(name: str, content: str, masked_lm: bool) -> tuple[Any, Any]:
    tokenizer, model = load_pretrained(name, masked_lm=masked_lm)
    return tokenizer, model.requires_grad_(False).to(default_device())
