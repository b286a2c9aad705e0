"""A recipe: what to train on, and whichever settings the user wants to fix."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import tomli_w
from msgspec import Meta, Struct

from assayd.errors import AssaydError
from assayd.settings import convert, folded, read_toml, suggest
from assayd.spectra import ReadOptions
from assayd_trainer.splits import Split

T = TypeVar("T")
Settings = dict[str, Any]
Finite = Annotated[float, Meta(gt=0, le=1e12)]

MOST_MEMBERS = 1000
MOST_OPTIMISM = 1e12
_OTHER_NAMES = {
    "mlr": 'Write name = "ils".',
    "mlp": 'Write name = "ann".',
    "pls2": 'Write name = "pls" and joint = true.',
}
_ONLY_IN_A_MODEL = {"center", "components", "hidden", "phi"}
_ONLY_AT_THE_TOP = {
    "data",
    "targets",
    "units",
    "steps",
    "selection",
    "groups",
    "split",
    "screening",
    "exclude",
    "folds",
}


class MemberRecipe(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Steps and a model for some targets (all, if left out). Members that share a target are blended."""

    targets: list[str] | None = None
    weight: Finite = 1.0
    steps: list[Settings] | None = None
    step_order: Literal["given", "auto"] = "given"
    wavelengths: Annotated[list[float], Meta(min_length=1)] | None = None
    selection: Settings | None = None
    model: Settings | None = None

    @property
    def model_name(self) -> str | None:
        """The model's `name`, folded."""
        return _name_in(self.model or {})


class Recipe(MemberRecipe, frozen=True, kw_only=True):
    """A recipe file. Its own steps and model are the one member, unless it lists several as `[[member]]`.

    `optimism` scales a target's held-out residuals, where a search has made them look too small.
    """

    data: Path
    lab: Path | None = None
    read: ReadOptions = ReadOptions()
    axis_unit: Literal["nm", "cm-1", "raman_cm-1"] | None = None
    kind: str | None = None
    units: dict[str, str] = {}
    groups: str | None = None
    split: Split | None = None
    screening: Literal["report", "drop"] = "report"
    exclude: list[str | int] | dict[str, list[str | int]] = []
    folds: Annotated[int, Meta(ge=2, le=1000)] = 10
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    optimism: dict[str, Annotated[float, Meta(ge=1, le=MOST_OPTIMISM)]] = {}
    member: Annotated[list[MemberRecipe], Meta(max_length=MOST_MEMBERS)] = []

    def __post_init__(self) -> None:
        if not self.targets:
            raise AssaydError('`targets` is missing. Name the reference columns, as targets = ["fat"].')
        known = [name.casefold() for name in self.targets]
        for names in [self.targets, *(member.targets or [] for member in self.member)]:
            if len({name.casefold() for name in names}) < len(names):
                raise AssaydError("`targets` names a column twice. Remove one.")
        if self.member and self._own_member() != MemberRecipe(targets=self.targets):
            raise AssaydError("with [[member]] tables, steps, selection and model belong inside them.")
        if self.split and self.split.name == "grouped" and not (self.split.column or self.groups):
            raise AssaydError('a grouped split needs to know the groups. Add groups = "COLUMN".')
        served = [name for member in self.members() for name in member.targets or self.targets]
        for name in [
            *self.units,
            *self.optimism,
            *served,
            *(self.exclude if isinstance(self.exclude, dict) else ()),
        ]:
            if name.casefold() not in known:
                raise AssaydError(f'"{name}" is not one of the targets. {suggest(name, self.targets)}')
        if unserved := set(known) - {name.casefold() for name in served}:
            raise AssaydError(f'no [[member]] predicts "{min(unserved)}". Add one, or remove the target.')

    def _own_member(self) -> MemberRecipe:
        return MemberRecipe(**{field: getattr(self, field) for field in MemberRecipe.__struct_fields__})

    @property
    def automatic(self) -> bool:
        """Whether the model is left to the automatic search."""
        return self.model_name == "auto"

    def members(self) -> list[MemberRecipe]:
        """The members, however they were written."""
        return self.member or [self._own_member()]

    def excluded(self, target: str) -> list[str]:
        """The ids of the samples that a target is trained without."""
        ids = self.of_target(self.exclude, target, []) if isinstance(self.exclude, dict) else self.exclude
        return list(map(str, ids))

    def with_members(self, members: list[MemberRecipe]) -> "Recipe":
        """This recipe with other members, in the short form where there is only one."""
        single = len(members) == 1
        own = msgspec.structs.asdict(members[0] if single else MemberRecipe())
        own |= {"targets": self.targets, "weight": 1.0, "member": [] if single else members}
        return msgspec.structs.replace(self, **own)

    def of_target(self, table: Mapping[str, T], name: str, default: T) -> T:
        """A target's entry in `units` or `optimism`, in any letter case."""
        return next((value for key, value in table.items() if key.casefold() == name.casefold()), default)


def read_recipe(path: Path) -> Recipe:
    """Read a recipe file; its relative paths start at its own folder."""
    raw = read_toml(path)
    _refuse_usual_slips(raw, path)
    return convert(raw, Recipe, str(path), path.parent)


def _refuse_usual_slips(raw: Settings, path: Path) -> None:
    # TOML gives a table every key that follows its heading, which surprises those who append a line.
    for heading in ("model", "selection", "split"):
        inner = raw.get(heading)
        for key in _ONLY_AT_THE_TOP & inner.keys() if isinstance(inner, dict) else ():
            raise AssaydError(f"{path}: `{key}` stands inside [{heading}]. Move it above that heading.")
        if isinstance(inner, str):
            raise AssaydError(f'{path}: `{heading}` is a table. Write {heading} = {{ name = "{inner}" }}.')
    for key in _ONLY_IN_A_MODEL & raw.keys():
        raise AssaydError(f"{path}: `{key}` is a setting of the model. Move it below [model].")
    if isinstance(steps := raw.get("steps"), list) and steps and isinstance(steps[0], str):
        raise AssaydError(f'{path}: each step is a table. Write steps = [{{ name = "{steps[0]}" }}].')


def _name_in(settings: Settings) -> str | None:
    return next((folded(str(value)) for key, value in settings.items() if key.casefold() == "name"), None)


def named(
    settings: Settings,
    table: Mapping[str, type[T]],
    place: str,
    base: Path | None = None,
    others: Sequence[str] = (),
) -> T:
    """The entry of `table` that the settings' `name` picks, made from the other settings.

    `others` are names that are handled elsewhere, and that a message should offer too.
    """
    rest = {key: value for key, value in settings.items() if key.casefold() != "name"}
    name = next((str(value) for key, value in settings.items() if key.casefold() == "name"), None)
    if name is None:
        raise AssaydError(f'{place}: "name" is missing. Choose from: {", ".join([*table, *others])}.')
    for known in table:
        if folded(known) == folded(name):
            return convert(rest, table[known], place, base)
    remedy = _OTHER_NAMES.get(folded(name)) or suggest(name, [*table, *others])
    raise AssaydError(f'{place}: unknown name "{name}". {remedy}')


def settings_of(item: Any) -> Settings:
    """The reverse of `named`, for a dataclass with a `name`."""
    values = {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    return {"name": item.name} | {key: value for key, value in values.items() if value is not None}


def recipe_text(recipe: Recipe) -> str:
    """A recipe as TOML, with absolute paths so that it works from any folder."""

    def without_blanks(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without_blanks(inner) for key, inner in value.items() if inner is not None}
        return list(map(without_blanks, value)) if isinstance(value, list | tuple) else value

    def plain(value: Any) -> Any:
        return str(value.resolve()) if isinstance(value, Path) else value.tolist()

    fields = without_blanks(msgspec.to_builtins(recipe, enc_hook=plain))
    tables = {key: fields.pop(key) for key in ("model", "member") if key in fields}
    lines = _lines({"data": fields.pop("data")} | fields)
    if "model" in tables:
        lines += ["", "[model]", *_lines(tables["model"])]
    for member in tables.get("member", ()):
        lines += ["", "[[member]]", *_lines(member)]
    return "\n".join(lines) + "\n"


def _lines(table: Settings) -> list[str]:
    """A line for each key, and for each step, as people write recipes."""
    return [
        "\n".join(["steps = [", *(f"  {_inline(step)}," for step in value), "]"])
        if key == "steps" and value
        else _pair(key, value)
        for key, value in table.items()
    ]


def _pair(key: str, value: Any) -> str:
    return tomli_w.dumps({key: 0}).removesuffix("0\n") + _inline(value)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_pair(*entry) for entry in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"_": value}).removeprefix("_ = ").removesuffix("\n")
