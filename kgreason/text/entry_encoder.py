"""The encoder that reads dictionary entries: InferEM's Dt-RoBERTa, for any BERT- or RoBERTa-style model."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from kgreason.devices import mixed_precision
from kgreason.runs.dictionary import DictionarySettings
from kgreason.runs.weights import Weights
from kgreason.text.adapters import adaptable
from kgreason.text.trained import load_trained

_MAX_TOKENS = 64
# A CPU gains from little padding, an accelerator from few calls.
_BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}
_tokenizing = threading.Lock()


class EntryEncoder(nn.Module):
    def __init__(self, settings: DictionarySettings, adapter: Weights | None = None, *, learns: bool = False) -> None:
        super().__init__()
        tuning = settings.pretraining.tuning if learns or adapter else "frozen"
        self.tokenizer, self.model = adaptable(settings.encoder, tuning, settings.pretraining.lora_rank)
        if adapter is not None:
            load_trained(self, adapter)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Without special tokens, which `frame` adds."""
        with _tokenizing:
            # The space gives byte-level tokenizers the form that a word has inside a sentence.
            spaced = [f" {text}" for text in texts]
            return self.tokenizer(spaced, add_special_tokens=False, split_special_tokens=True)["input_ids"]

    def frame(self, *parts: list[int]) -> list[int]:
        """One input, such as `[CLS] term [SEP] definition [SEP]`."""
        separator = self.tokenizer.sep_token_id
        ids = [self.tokenizer.cls_token_id, *(token for part in parts for token in (*part, separator))]
        return [*ids[:-1][: _MAX_TOKENS - 1], separator]

    def forward(self, inputs: Sequence[list[int]], per_layer: bool = False, first: int = 0) -> tuple[Tensor, Tensor]:
        """Mean token states `[B, layers, D]` of the last layer or all, and the first tokens' `[B, first, D]`."""
        order = np.argsort([-len(ids) for ids in inputs], kind="stable")
        budget = _BATCH_TOKENS.get(self.model.device.type, 4096)
        means, starts, done = [], [], 0
        while done < len(order):
            part = order[done : done + budget // len(inputs[order[done]])]
            mean, states = self._run([inputs[index] for index in part], per_layer)
            means.append(mean)
            starts.append(nn.functional.pad(states, (0, 0, 0, first - states.shape[1])))
            done += len(part)
        back = torch.tensor(order.argsort(), device=self.model.device)
        return torch.cat(means).index_select(0, back), torch.cat(starts).index_select(0, back)

    def _run(self, inputs: list[list[int]], per_layer: bool) -> tuple[Tensor, Tensor]:
        device, length = self.model.device, len(inputs[0])
        padded = np.full((len(inputs), length), self.tokenizer.pad_token_id)
        filled = np.arange(length) < np.array([len(ids) for ids in inputs])[:, None]
        padded[filled] = np.concatenate(inputs)
        ids, mask = torch.tensor(padded, device=device), torch.tensor(filled, device=device)
        with mixed_precision(device, self.training):
            output = self.model(input_ids=ids, attention_mask=mask, output_hidden_states=per_layer)
        weights = mask / mask.sum(1, keepdim=True)
        layers = output.hidden_states[1:] if per_layer else [output.last_hidden_state]
        means = [torch.einsum("bs,bsd->bd", weights, states.float()) for states in layers]
        return torch.stack(means, dim=1), output.last_hidden_state.float()
