"""From a calibration and two tables of standards to a calibration for the second instrument."""

from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, NoReturn

import numpy as np

from assayd.arrays import Matrix, Vector
from assayd.calibration import Calibration
from assayd.errors import AssaydError
from assayd.settings import folded, suggest
from assayd.spectra import Table
from assayd_trainer.transfer.choice import SLOPE_BIAS, Choice, Contest, Progress
from assayd_trainer.transfer.methods import METHODS
from assayd_trainer.transfer.primary import Primary
from assayd_trainer.transfer.standards import Standards, pair_standards
from assayd_trainer.transfer.trust import transferred

AUTO = "auto"
METHOD_NAMES = (AUTO, *METHODS, SLOPE_BIAS)
_CONFINED = ("ds", "pls2", "cca", "ic-ds", "ic-cca", "ic-pls2")  # they give only what the standards span
_WITH_COMPONENTS = (*_CONFINED, "sst")
_WIDEST_WINDOW = 101
_FEW = 10
_FAR = 9.0  # times a domain's limit, which is on a squared distance
_WILD = 5.0  # times the error that three standards in four stay within


@dataclass(frozen=True)
class Transferred:
    """A transferred calibration with all that its report shows.

    `wanted` are the primary's predictions of the standards, and `errors` each method's held-out ones less
    those. `flagged` is the share of the primary's own standards that the new calibration does not pass.
    """

    calibration: Calibration
    parent: Calibration
    standards: Standards
    method: str
    choice: Choice
    wanted: Matrix
    errors: dict[str, Matrix]
    flagged: float
    warnings: list[str]


def root_mean_square(errors: Matrix) -> Vector:
    """Each target's."""
    sizes: Vector = np.sqrt(np.mean(errors**2, axis=0))
    return sizes


def _method(name: str, components: int | None, window: int | None, samples: int) -> str:
    method = next((known for known in METHOD_NAMES if folded(known) == folded(name)), None)
    if method is None:
        raise AssaydError(f'There is no transfer method "{name}". {suggest(name, METHOD_NAMES)}')
    if components is not None and method not in _WITH_COMPONENTS:
        raise AssaydError(f"--components goes with these methods only: {', '.join(_WITH_COMPONENTS)}.")
    if components is not None and not 0 < components < samples:
        raise AssaydError(f"--components is {components}, but {samples} standards allow 1 to {samples - 1}.")
    if window is not None and (method != "pds" or window % 2 == 0 or not 0 < window <= _WIDEST_WINDOW):
        raise AssaydError(f"--window takes an odd number from 1 to {_WIDEST_WINDOW}, with --method pds.")
    return method


def _good_share(
    calibration: Calibration, spectra: Matrix, axis: Vector, unit: str | None, kind: str | None
) -> float:
    return float(
        np.mean([own.quality == "good" for own in calibration.predict_many(spectra, axis, unit, kind)])
    )


def _refuse_foreign(calibration: Calibration, standards: Standards, first: Table, second: Table) -> NoReturn:
    cause = f"The spectra in {first.path} lie far outside the calibration's domain"
    if _good_share(calibration, standards.measured, second.axis, second.axis_unit, second.kind) > 0.5:
        raise AssaydError(
            f"{cause}, and those in {second.path} within it. Swap them: --primary is the instrument that the "
            "calibration is for."
        )
    raise AssaydError(
        f"{cause}, so they cannot show how far off the transfer would be on real samples. Use standards like "
        "the calibration's samples, and give as --primary their spectra from the calibration's instrument."
    )


def _warnings(primary: Primary, standards: Standards, choice: Choice) -> list[str]:
    warnings = []
    if (samples := standards.groups.max() + 1) < _FEW:
        warnings.append(f"{samples} standards give only a rough idea of the error. Measure {_FEW} or more.")
    sizes = np.abs(choice.errors)
    usual = np.maximum(np.quantile(sizes, 0.75, axis=0), 0.02 * primary.spreads)
    if wild := sorted({standards.ids[row] for row in np.flatnonzero((sizes > _WILD * usual).any(axis=1))}):
        warnings.append(
            f"These standards agree far worse than the others: {', '.join(wild)}. Check their ids, or "
            "measure them again."
        )
    if names := [
        name for name, own in zip(primary.calibration.names, primary.reach(standards), strict=True) if own > 2
    ]:
        warnings.append(
            f"The standards span little of the range of {', '.join(names)}, so the intervals are widened "
            "further. Add some that `assayd transfer --suggest` names."
        )
    lost = root_mean_square(choice.errors) > primary.spreads
    if names := [name for name, own in zip(primary.calibration.names, lost, strict=True) if own]:
        warnings.append(
            f"For {', '.join(names)} the transfer's error exceeds the spread of the training samples. "
            "Measure more standards, or train on the second instrument."
        )
    return warnings


def _refuse_unrelated(standards: Standards, wanted: Matrix, errors: dict[str, Matrix], tables: str) -> None:
    """With ids that name different samples, no map beats guessing the mean."""
    best = np.min([root_mean_square(np.nan_to_num(own, nan=np.inf)) for own in errors.values()], axis=0)
    spectra = (standards.bridge @ standards.secondary.T).T, standards.primary
    first, second = (own - own.mean(axis=0) for own in spectra)
    alike = np.vdot(first, second) > 0.7 * np.linalg.norm(first) * np.linalg.norm(second)
    if standards.groups.max() + 1 >= _FEW and not alike and (best > 0.7 * wanted.std(axis=0, ddof=1)).all():
        raise AssaydError(
            f"The spectra in {tables} do not agree under any map that was tried: a guess of the mean would "
            "do as well. Check that each id names the same sample in both, and that the samples differ. "
            "If you named a --method, leave it out to try them all."
        )


def _metrics(parent: Calibration, choice: Choice, samples: int) -> dict[str, Any]:
    metrics = {}
    for name, error in zip(parent.names, root_mean_square(choice.errors).tolist(), strict=True):
        earlier = parent.metrics.get(name, {})
        metrics[name] = {"rows": earlier.get("rows"), "standards": samples, "transfer_rmse": error}
        if earlier.get("rmsecv") is not None:
            metrics[name]["rmsecv"] = float(np.hypot(earlier["rmsecv"], error))
    return metrics


def transfer(
    calibration: Calibration,
    primary: Table,
    secondary: Table,
    method: str = AUTO,
    components: int | None = None,
    window: int | None = None,
    progress: Progress = lambda _: None,
) -> Transferred:
    """A calibration for the instrument that measured `secondary`. No reference values are needed."""
    if calibration.definition.corrections:
        raise AssaydError(f"Calibration {calibration.id} has learned from lab values. Transfer its parent.")
    standards = pair_standards(calibration, primary, secondary)
    samples = int(standards.groups.max()) + 1
    method, model = _method(method, components, window, samples), Primary(calibration)
    if model.novelty(standards) > _FAR:
        _refuse_foreign(calibration, standards, primary, secondary)

    tried = list(METHODS) if method == AUTO else [name for name in METHODS if name in ("mean-shift", method)]
    if method == AUTO and samples < _FEW and standards.coverage == 1:
        tried = [name for name in tried if name not in _CONFINED]
    contest = Contest(model, standards, tried, components, window, progress)
    progress("weighing the maps")
    choices = {name: contest.best(name) for name in tried} | {SLOPE_BIAS: contest.slope_and_bias()}
    if method == AUTO:
        finalists = [contest.average(by_target=False)]
        if samples >= _FEW:  # with fewer, these would win by luck
            finalists.append(choices[SLOPE_BIAS])
            finalists += [contest.average(by_target=True)] if len(calibration.names) > 1 else []
        choices[AUTO] = min(finalists, key=lambda own: contest.loss(own.errors))
    choice, errors = choices[method], {name: own.errors for name, own in choices.items()}
    tables = f"{primary.path} and {secondary.path}"
    if not np.isfinite(choice.errors).all():
        raise AssaydError(
            f"{tables}: after {method}, the model gives no finite number. Try another --method."
        )
    _refuse_unrelated(standards, contest.wanted, errors, tables)

    progress("setting the limits and the intervals")
    provenance = {
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "assayd": version("assayd"),
        "transfer": {
            "method": method,
            "primary": primary.path.name,
            "secondary": secondary.path.name,
            "standards": list(dict.fromkeys(standards.ids)),
        },
        "parent": {"id": calibration.id, **calibration.provenance},
    }
    result = Calibration(
        *transferred(model, standards, choice), _metrics(calibration, choice, samples), provenance
    )
    passed = _good_share(result, standards.primary, standards.axis, calibration.axis_unit, calibration.kind)
    warnings = _warnings(model, standards, choice)
    return Transferred(
        result, calibration, standards, method, choice, contest.wanted, errors, 1 - passed, warnings
    )
