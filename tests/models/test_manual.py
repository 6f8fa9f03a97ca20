"""docs/backbones.md stays true: its example works, and its tables hold every option and default."""

import json
import re
from pathlib import Path

import pytest

from kgreason.models import backbone
from tests.contract import CHECKS, build

PAGE = (Path(__file__).parents[2] / "docs" / "backbones.md").read_text(encoding="utf-8")
TABLES = {name: text for name, text in re.findall(r"^## (\w+)\n(.*?)(?=^## )", PAGE, re.S | re.M) if "| Option" in text}


@pytest.mark.parametrize("check", CHECKS)
def test_the_worked_example_keeps_the_contract(check, monkeypatch):
    backbone.registered()
    monkeypatch.setattr(backbone, "_registry", dict(backbone._registry))
    (example,) = re.findall(r"```python\n(.*?)```", PAGE, re.S)
    exec(example, {"__name__": "neighbours"})
    check(build("neighbours", {"width": 8}))


@pytest.mark.parametrize("name", TABLES)
def test_the_tables_list_every_option_with_its_default(name):
    listed = {}
    for options, defaults in re.findall(r"^\| (`.*?) \| (.*?) \|", TABLES[name].replace("`, `", ","), re.M):
        listed.update(zip(options.strip("`").split(","), json.loads(f"[{defaults.strip('`')}]"), strict=True))
    assert listed == backbone.backbone_class(name).resolve({})
