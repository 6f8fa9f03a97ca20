"""The training loop, evaluation, sweeps and dictionary pre-training."""
