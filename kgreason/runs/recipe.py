"""Recipes: TOML files that describe an experiment, and the runs that one expands to."""

import itertools
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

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
# These mean the named data, even beside a folder of that name.
_NAMES = ("starter", "conceptnet", "ddb", "wordnet", "none", "")
_BY_NAME = ("overrides", "variants")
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
    grid: dict[str, Annotated[list[Option], Field(min_length=1)]] = {}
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
        """Of `models`, by default the recipe's own. A fault anywhere in the recipe is refused, whichever are chosen."""
        self.every_run()
        runs: dict[str, Run] = {}
        for variant, changes in (self.plan.variants or {"": {}}).items():
            listed = changes.get("models")
            chosen = [m for m in listed if not models or m in models] if listed else models or self.plan.models
            for run in self._expand(variant, chosen):
                if runs.setdefault(run.name, run) != run:
                    raise InputError(f"Two different runs would be saved as {run.name}. Rename a variant.")
        if not runs:
            raise InputError(f"No variant of the recipe {self.name} trains {', '.join(models)}.")
        return list(runs.values())

    def every_run(self) -> list[Run]:
        """Enough runs that each setting in the recipe is part of one, for checking."""
        plan = self.plan
        models = [*plan.models, *plan.overrides, *([f"{_backbone(plan.models[0])}-ibks"] if plan.grid else [])]
        variants = (plan.variants or {"": {}}).items()
        return [run for name, own in variants for run in self._expand(name, [*own.get("models", []), *models])]

    def _expand(self, variant: str, models: Sequence[str]) -> Iterator[Run]:
        plan = self.plan
        changes = {key: value for key, value in plan.variants.get(variant, {}).items() if key != "models"}
        for model, values, seed in itertools.product(models, itertools.product(*plan.grid.values()), plan.seeds):
            point = dict(zip(plan.grid, values, strict=True))
            if model == _backbone(model):
                point = {key: value for key, value in point.items() if not key.startswith("selector.")}
            own = [plan.overrides.get(name, {}) for name in (_backbone(model), model)]
            table = merge(self.table, *own, changes, point, self.changes)
            if fixed := table.keys() & {"model", "seed"}:
                raise InputError(f"A variant, override or grid cannot set {min(fixed)!r}. List `{min(fixed)}s`.")
            settings = _validate(RunSettings, _located(table, Path.cwd()) | {"model": model, "seed": seed})
            label = "+".join(f"{key.rpartition('.')[2]}={value}" for key, value in point.items())
            yield Run(self.name, settings, _safe(variant), _safe(label), seed != plan.seeds[0])


def _backbone(model: str) -> str:
    return model.removesuffix("-ibks")


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load_recipe(source: str | Path, changes: Mapping[str, Any] | None = None, name: str | None = None) -> Recipe:
    """`changes` has dotted keys. `name`, by default the file's, is the folder that the checkpoints go to."""
    given = _in_lists(merge(changes or {}))
    planned = {key: given.pop(key) for key in Plan.model_fields if key in given}
    table = merge(_read(source, Path(), ()), planned)
    if isinstance(grid := table.get("grid"), dict):
        # A changed setting narrows the grid, or runs would be named after values that they do not have.
        table["grid"] = grid | {key: [value] for key, value in _dotted(given).items() if key in grid}
    plan = _validate(Plan, {key: table.pop(key) for key in Plan.model_fields if key in table})
    for variant, own in plan.variants.items():
        _validate(Plan, {"models": own.get("models", plan.models)}, f"variants.{variant}.")
    if not (folder := _safe(name or Path(source).stem)):
        raise InputError(f"{name or str(source)!r} cannot name a folder of checkpoints. Give another --name.")
    return Recipe(folder, plan, table, given)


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


def merge(*tables: Mapping[str, Any], by_name: bool = False) -> Table:
    """Later tables win, key by key. Dotted keys reach into tables, except where they are names.

    They are names in a grid, and in a table of variants, such as `[variants."beta-0.1"]`.
    """
    merged: Table = {}
    for table in tables:
        for key, value in table.items():
            key, _, rest = (key, "", "") if by_name else key.partition(".")
            value = {rest: value} if rest else value
            if isinstance(value, Mapping):
                earlier = merged[key] if isinstance(merged.get(key), dict) else {}
                if key == "grid" and not by_name:
                    value = earlier | _dotted(value)
                else:
                    named = key == "variants" and not by_name
                    value = merge(earlier, merge(value) if rest else value, by_name=named)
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
    table = _located(_in_lists(table), path.parent)
    for parts in (table[key] for key in _BY_NAME if isinstance(table.get(key), dict)):
        parts |= {name: _located(part, path.parent) for name, part in parts.items() if isinstance(part, dict)}
    if "extends" not in table:
        return table
    parent = _read(str(table.pop("extends")), path.parent, (*extending, path))
    return merge({key: value for key, value in parent.items() if key not in _NOT_INHERITED}, table)


def _in_lists(table: Table) -> Table:
    """`seed = 3` is short for `seeds = [3]`, and likewise `model`."""
    single = {key: table[key] for key in ("model", "seed") if key in table}
    return {key: value for key, value in table.items() if key not in single} | {f"{k}s": [v] for k, v in single.items()}


def _located(table: Table, folder: Path) -> Table:
    """With the files that exist in `folder` by their full paths, so that a checkpoint opens from anywhere."""
    given = {key: value for key, value in _dotted(table).items() if key in _PATHS and type(value) is str}
    paths = {key: folder / Path(value).expanduser() for key, value in given.items() if value not in _NAMES}
    return merge(table, {key: str(path) for key, path in paths.items() if path.exists()})


def _validate(kind: Any, table: Table, prefix: str = "") -> Any:
    try:
        return kind.model_validate(_without_unset(table))
    except ValidationError as error:
        raise InputError(describe(error, prefix)) from None


def _without_unset(table: Table) -> Table:
    """TOML has no null, so "none" gives a setting its default again."""
    return {
        key: _without_unset(value) if isinstance(value, dict) and key not in _BY_NAME else value
        for key, value in table.items()
        if value != "none"
    }


def _safe(name: str) -> str:
    return re.sub(r"[^\w=+.-]+", "-", name).strip(".")
