"""A module's trained weights, out of it and into it. Frozen base weights are never stored."""

import torch
from torch import nn

from kgreason.errors import InputError
from kgreason.runs.weights import Weights


def trained_parameters(module: nn.Module) -> dict[str, nn.Parameter]:
    return {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}


def trained_weights(module: nn.Module) -> Weights:
    """In float16, as they are stored."""
    return Weights({name: p.detach().half().cpu().numpy() for name, p in trained_parameters(module).items()})


def load_trained(module: nn.Module, weights: Weights) -> None:
    parameters = trained_parameters(module)
    expected = {(name, tuple(parameter.shape)) for name, parameter in parameters.items()}
    if misfits := sorted(expected ^ {(name, array.shape) for name, array in weights.arrays.items()}):
        raise InputError(f"The stored weights do not fit the model that the settings describe, at {misfits[0][0]}.")
    with torch.no_grad():
        for name, parameter in parameters.items():
            parameter.copy_(torch.tensor(weights.arrays[name]))
