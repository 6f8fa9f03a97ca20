import pytest
import torch

from kgreason.devices import mixed_precision


@pytest.mark.parametrize(
    ("native", "training", "float32", "expected"),
    [
        (True, True, "", torch.bfloat16),
        (False, True, "", torch.float32),
        (True, False, "", torch.float32),
        (True, True, "1", torch.float32),
    ],
)
def test_only_training_on_a_cpu_that_has_it_uses_bfloat16(monkeypatch, native, training, float32, expected):
    monkeypatch.setenv("KGREASON_FLOAT32", float32)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    with mixed_precision(torch.device("cpu"), training):
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == expected
