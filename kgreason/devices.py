"""Which device computes."""

import os

import torch


def default_device() -> torch.device:
    """`KGREASON_DEVICE` if it is set, else CUDA, else Apple's MPS, else the CPU."""
    if chosen := os.environ.get("KGREASON_DEVICE"):
        return torch.device(chosen)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
