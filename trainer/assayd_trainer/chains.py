"""The chains of steps that a recipe leaves to choose from."""

from itertools import permutations, product
from math import prod

import msgspec

from assayd.calibration.steps import AnyStep, RecipeStep
from assayd.calibration.steps.cut import Range
from assayd.calibration.steps.savgol import SavitzkyGolay
from assayd.calibration.steps.scale import Absorbance
from assayd.calibration.steps.scatter import Snv
from assayd.errors import AssaydError
from assayd.settings import convert
from assayd_trainer.recipe import MemberRecipe, Settings

Steps = tuple[AnyStep, ...]

MOST_CHAINS = 500
_ORDERS = [tenths / 10 for tenths in range(21)]


def usual_chains(channels: int) -> list[Steps]:
    """What a chemometrician tries first, simplest first."""
    if channels < 20:
        return [()]
    window = 11 if channels < 400 else 15
    first, second = SavitzkyGolay(window, 2, 1), SavitzkyGolay(window, 2, 2)
    return [(), (Snv(),), (first,), (second,), (Snv(), first), (first, Snv()), (second, Snv())]


def candidate_chains(member: MemberRecipe, channels: int) -> list[Steps]:
    """Every chain that a member allows: a list in place of a setting gives alternatives."""
    if member.steps is None:
        return [()] if member.model_name == "onnx" else usual_chains(channels)  # its input is settled
    options = [_alternatives(settings, f"step {number}") for number, settings in enumerate(member.steps, 1)]
    # A leading cut or conversion makes sense only where it stands.
    fixed = next((at for at, steps in enumerate(options) if not isinstance(steps[0], Range | Absorbance)), 0)
    fixed = fixed if member.step_order == "auto" else len(options)
    count = prod(map(len, options)) * prod(range(1, len(options) - fixed + 1))
    if count > MOST_CHAINS:
        raise AssaydError(f"the steps allow {count} chains, and at most {MOST_CHAINS} are tried. List fewer.")
    return [(*chain[:fixed], *rest) for chain in product(*options) for rest in permutations(chain[fixed:])]


def _alternatives(settings: Settings, place: str) -> list[AnyStep]:
    choices = {
        key.casefold(): value if isinstance(value, list) else [value] for key, value in settings.items()
    }
    open_order = str(choices.get("deriv")).casefold() == "['auto']"
    if open_order:
        choices["deriv"] = _ORDERS
    if not 0 < prod(map(len, choices.values())) <= MOST_CHAINS:
        raise AssaydError(f"{place}: give each setting a value, or a list of at most {MOST_CHAINS} in all.")
    steps: list[AnyStep] = [
        convert(dict(zip(choices, values, strict=True)), RecipeStep, place)  # type: ignore[arg-type]
        for values in product(*choices.values())
    ]
    return [s for s in steps if not (open_order and isinstance(s, SavitzkyGolay) and s.deriv > s.polyorder)]


def step_settings(steps: Steps) -> list[Settings]:
    """Unfitted steps as a recipe writes them."""
    tables = [msgspec.to_builtins(step) for step in steps]
    return [{key: value for key, value in table.items() if value is not None} for table in tables]


def describe(steps: Steps) -> str:
    """A chain in a few words."""
    words = []
    for table in step_settings(steps):
        name = table.pop("name")
        given = ", ".join(
            f"{key} {value:g}" if isinstance(value, float) else f"{key} {value}"
            for key, value in table.items()
        )
        words.append(f"{name} ({given})" if given else name)
    return ", then ".join(words) or "no preprocessing"
