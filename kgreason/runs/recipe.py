"""Recipes: TOML files that describe an experiment, and the runs that one expands to."""

import itertools
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt, ValidationError

from kgreason.errors import InputError
from kgreason.runs.schema import Option, Settings, describe
from kgreason.runs.settings import RunSettings
from kgreason.storage import PACKAGE

RECIPES = PACKAGE / "recipes"
Table = dict[str, Any]
# Settings that may name a file or a folder, which a recipe file gives relative to itself.
_PATHS = (
    *(f"data.{key}" for key in ("train", "dev", "test", "graph")),
    *(f"retrieval.{key}" for key in ("concept_encoder", "relevance_lm")),
    *(f"dictionary.{key}" for key in ("source", "encoder", "sense_encoder", "frequencies")),
    *(f"dictionary.pretraining.{key}" for key in ("source", "translations")),
    "encoder.name",
)
_NOT_INHERITED = ("description", "variants", "grid", "seeds")


@dataclass(frozen=True)
class Run:
    recipe: str
    settings: RunSettings
    variant: str = ""
    point: str = ""
    """Its place in the grid."""
    extra_seed: bool = False

    @property
    def name(self) -> str:
        """The checkpoint's name, such as `csqa-small/qagnn-ibks` or `csqa-ablations/qagnn-ibks+gib+seed1`."""
        parts = [self.settings.model, self.variant, self.point, f"seed{self.settings.seed}" * self.extra_seed]
        return f"{self.recipe}/{'+'.join(filter(None, parts))}"


class Plan(Settings):
    """The keys of a recipe that say which runs there are. All the others are `RunSettings`."""

    description: str = ""
    models: list[str] = Field(min_length=1)
    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    overrides: dict[str, Table] = {}
    """Settings for one backbone or one model."""
    variants: dict[str, Table] = {}
    """Named changes, each run for every model, or for the `models` it lists."""
    grid: dict[str, list[Option]] = {}
    ship_weights: bool = True
    """False leaves the weights out when the run refreshes the shipped checkpoints."""


@dataclass(frozen=True)
class Recipe:
    name: str
    plan: Plan
    table: Table
    changes: Table
    """From the command line. They win over everything in the file."""

    def runs(self, models: Sequence[str] = ()) -> list[Run]:
        points = [
            dict(zip(self.plan.grid, values, strict=True)) for values in itertools.product(*self.plan.grid.values())
        ]
        runs = {}
        for variant, changes in (self.plan.variants or {"": {}}).items():
            changes = dict(changes)
            listed = changes.pop("models", None)
            chosen = [m for m in listed if not models or m in models] if listed else models or self.plan.models
            for model, point, seed in itertools.product(chosen, points, self.plan.seeds):
                if not model.endswith("-ibks"):
                    point = {key: value for key, value in point.items() if not key.startswith("selector.")}
                own = [self.plan.overrides.get(name, {}) for name in (model.removesuffix("-ibks"), model)]
                table = merge(self.table, *own, changes, point, {"model": model, "seed": seed}, self.changes)
                label = "+".join(f"{key.rpartition('.')[2]}={value}" for key, value in point.items())
                run = Run(
                    self.name, _validate(RunSettings, table), _safe(variant), _safe(label), seed != self.plan.seeds[0]
                )
                runs[run.name] = run
        if not runs:
            raise InputError(f"No variant of the recipe {self.name} trains {', '.join(models)}.")
        return list(runs.values())


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load_recipe(source: str | Path, changes: Mapping[str, Any] | None = None, name: str | None = None) -> Recipe:
    """`changes` has dotted keys. `name`, by default the file's, is the folder that the checkpoints go to."""
    given = merge(changes or {})
    planned = {key: given.pop(key) for key in Plan.model_fields if key in given}
    if "seed" in given:
        planned["seeds"] = [given.pop("seed")]
    table = merge(_read(source, Path(), ()), planned)
    plan = _validate(Plan, {key: table.pop(key) for key in Plan.model_fields if key in table})
    return Recipe(_safe(name or Path(source).stem), plan, table, given)


def parse_changes(assignments: Iterable[str]) -> Table:
    """`KEY=VALUE` strings. A value is TOML if it parses as that, `none` unsets, and anything else is text."""
    changes = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise InputError(f"--set needs KEY=VALUE, such as training.epochs=3, not {assignment!r}.")
        try:
            changes[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            changes[key] = value
    return changes


def merge(*tables: Mapping[str, Any]) -> Table:
    """Later tables win, key by key. Dotted keys reach into tables, except in a grid, where they name settings."""
    merged: Table = {}
    for table in tables:
        for key, value in table.items():
            key, _, rest = key.partition(".")
            value = {rest: value} if rest else value
            if isinstance(value, Mapping):
                earlier = merged[key] if isinstance(merged.get(key), dict) else {}
                value = earlier | _dotted(value) if key == "grid" else merge(earlier, value)
            merged[key] = value
    return merged


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Table:
    flat: Table = {}
    for key, value in table.items():
        flat |= _dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def _read(source: str | Path, folder: Path, extending: tuple[Path, ...]) -> Table:
    path = RECIPES / f"{source}.toml" if source in recipe_names() else (folder / source).resolve()
    if not path.is_file():
        raise InputError(f"There is no recipe {str(source)!r}. Give a TOML file or one of {', '.join(recipe_names())}.")
    if path in extending:
        raise InputError(f"The recipe {path} extends itself.")
    try:
        table = merge(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"The recipe {path} is not UTF-8 TOML: {error}") from None
    named = {key: path.parent / value for key, value in _dotted(table).items() if key in _PATHS and type(value) is str}
    table = merge(table, {key: str(file) for key, file in named.items() if file.exists()})
    if "extends" not in table:
        return table
    parent = _read(str(table.pop("extends")), path.parent, (*extending, path))
    return merge({key: value for key, value in parent.items() if key not in _NOT_INHERITED}, table)


def _validate(kind: Any, table: Table) -> Any:
    try:
        return kind.model_validate(_without_unset(table))
    except ValidationError as error:
        raise InputError(describe(error)) from None


def _without_unset(table: Table) -> Table:
    """TOML has no null, so "none" gives a setting its default again."""
    plan_tables = ("overrides", "variants")
    return {
        key: _without_unset(value) if isinstance(value, dict) and key not in plan_tables else value
        for key, value in table.items()
        if value != "none"
    }


def _safe(name: str) -> str:
    return re.sub(r"[^\w=+.-]+", "-", name).strip(".")
