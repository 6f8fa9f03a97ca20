"""A BERT- or RoBERTa-style encoder that reads questions and gives one vector per choice."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from kgreason.devices import mixed_precision, trains_in_bfloat16
from kgreason.errors import InputError
from kgreason.runs.settings import EncoderSettings
from kgreason.runs.weights import Weights
from kgreason.text.adapters import adaptable
from kgreason.text.features import Tail, Text
from kgreason.text.packing import Packer, Tokens
from kgreason.text.trained import load_trained

# Packing and fusion need absolute positions and a plain stack of layers.
_PLAIN = {"bert", "roberta", "xlm-roberta", "camembert", "electra"}


class Encoder(nn.Module):
    def __init__(self, settings: EncoderSettings, adapter: Weights | None = None, fused_layers: int = 0) -> None:
        """`adapter` holds weights tuned earlier on text alone, which stay fixed."""
        super().__init__()
        tokenizer, self.model = adaptable(settings.name, settings.tuning, settings.lora_rank, settings.lora_modules)
        config = self.model.config
        positions = getattr(getattr(self.model, "embeddings", None), "position_embeddings", None)
        if not hasattr(self.model, "embeddings") or tokenizer.pad_token_id is None:
            raise InputError(f"{settings.name} is a {config.model_type}. Give a BERT- or RoBERTa-style encoder.")
        self.plain = config.model_type in _PLAIN
        if settings.packed and not self.plain:
            raise InputError(f"A {config.model_type} encoder cannot read packed input. Set encoder.packed=false.")
        if fused_layers and (settings.packed or not self.plain or fused_layers > config.num_hidden_layers):
            raise InputError(
                f"Fusing {fused_layers} layers needs encoder.packed=false, and a BERT or RoBERTa that has as many."
            )
        self.width: int = config.hidden_size
        # RoBERTa counts positions from after its padding index.
        padding = getattr(positions, "padding_idx", None)
        self.first_position = 0 if padding is None else padding + 1
        self.packer = Packer(tokenizer, settings, config.max_position_embeddings - self.first_position)
        tuned_alone = settings.tuning != "frozen" and not settings.joint
        self.scorer = nn.Linear(self.width, 1, bias=False, device=self.model.device) if tuned_alone else None
        if adapter is not None:
            load_trained(self, adapter)
            self.requires_grad_(False)
        if not settings.dropout:
            for module in self.model.modules():
                if isinstance(module, nn.Dropout):
                    module.p = 0
        self.imprecise = False
        self.tail = nn.ModuleList()
        if fused_layers:
            layers = self.model.encoder.layer
            self.model.encoder.layer, self.tail = layers[:-fused_layers], layers[-fused_layers:]

    def lower_precision(self) -> None:
        """For an encoder that only serves training: where that is in bfloat16, stay in it, frozen weights too.

        Autocast would round the same weights again in every pass, and send each LoRA input through float32.
        """
        if not trains_in_bfloat16(self.model.device):
            return
        self.imprecise = True
        for module in self.model.modules():
            if isinstance(module, nn.Linear) and not module.weight.requires_grad:
                # A new parameter, since other encoders share the old one.
                module.weight = nn.Parameter(module.weight.bfloat16(), requires_grad=False)
            if hasattr(module, "cast_input_dtype_enabled"):
                module.cast_input_dtype_enabled = False

    def forward(self, tokens: Sequence[Tokens], per_layer: bool = False) -> Text:
        device = self.model.device
        batch = self.packer.pack(tokens, device)
        length = batch.ids.shape[1]
        mask = torch.where(batch.visible, 0.0, -1e4).expand(-1, -1, length, -1)
        inputs = {"attention_mask": batch.visible[:, 0, 0].long()}
        if self.plain:
            inputs = {"attention_mask": mask, "position_ids": batch.positions + self.first_position}
        if getattr(self.model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = batch.in_choice.long()
        with mixed_precision(device, self.training or self.imprecise):
            output = self.model(input_ids=batch.ids, output_hidden_states=per_layer, **inputs)

        def pool(states: Tensor) -> Tensor:
            return torch.einsum("gs,gsd->gd", batch.pooling, states.float()[batch.sequence])

        vector = pool(output.last_hidden_state)
        own_score = self.scorer is not None and not self.tail
        return Text(
            vector=vector,
            logit=self.scorer(vector)[:, 0] if self.scorer and own_score else vector.new_zeros(len(vector)),
            layers=torch.stack([pool(states) for states in output.hidden_states[1:]], 1) if per_layer else None,
            tail=Tail(output.last_hidden_state.float(), mask, batch.pooling, list(self.tail)) if self.tail else None,
        )
