"""Which device computes, and how precisely."""

import os

import torch


def default_device() -> torch.device:
    """`KGREASON_DEVICE` if it is set, else CUDA, else Apple's MPS, else the CPU."""
    if chosen := os.environ.get("KGREASON_DEVICE"):
        return torch.device(chosen)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def trains_in_bfloat16(device: torch.device) -> bool:
    native = device.type == "cuda" or (device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False))
    return native and not os.environ.get("KGREASON_FLOAT32")


def mixed_precision(device: torch.device, training: bool) -> torch.autocast:
    """bfloat16 where the hardware has it, and only in training, so that predictions agree across devices."""
    return torch.autocast(device.type, torch.bfloat16, enabled=training and trains_in_bfloat16(device))
