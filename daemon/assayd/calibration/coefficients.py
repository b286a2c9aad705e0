"""A calibration's linear models as a table for spreadsheets and other programs."""

import csv
import io

import numpy as np

from assayd.arrays import Matrix, Vector
from assayd.calibration.definition import Definition, Member
from assayd.calibration.models.linear import Linear
from assayd.calibration.steps import Chain
from assayd.calibration.steps.cut import Range
from assayd.calibration.steps.transfer import Transfer
from assayd.spreadsheet import as_text

_PROBES = 256  # unit spectra at once


def _terms(member: Member, model: Linear, axis: Vector) -> tuple[Vector, Matrix, Vector]:
    """Positions, coefficients and intercepts. A transfer of raw spectra is worked into the numbers."""
    chain = Chain(member.steps, axis)
    channels = slice(None) if member.channels is None else member.channels
    maps = [step for step in member.steps if not isinstance(step, Range)]
    if not maps or not all(isinstance(step, Transfer) and step.kinds is None for step in maps):
        return chain.axis[channels], model.coefficients, model.intercepts
    predict = model.bind()
    intercepts = predict(chain(np.zeros((1, len(axis))))[:, channels])[0]
    units = (np.eye(_PROBES, len(axis), start) for start in range(0, len(axis), _PROBES))
    answers = np.vstack([predict(chain(block)[:, channels]) for block in units])
    return axis[chain.used], answers[chain.used] - intercepts, intercepts


def coefficient_table(definition: Definition) -> str | None:
    """A column per linear model and target: the intercept, then a coefficient per preprocessed channel.

    Each target's slope and bias are worked in.
    """
    targets = {target.name: target for target in definition.targets}
    names, intercepts, columns = [], [], []
    for number, member in enumerate(definition.members, 1):
        if not isinstance(member.model, Linear):
            continue
        positions, coefficients, constants = _terms(member, member.model, definition.axis)
        for at, name in enumerate(member.targets):
            if name not in targets or any(own.target == name for own in definition.corrections):
                continue
            slope, bias = targets[name].slope, targets[name].bias
            blended = sum(name in other.targets for other in definition.members) > 1
            header = f"{name} (member {number}, weight {member.weight:.12g})" if blended else name
            names.append(as_text(header))
            intercepts.append(float(slope * constants[at] + bias))
            columns.append(dict(zip(positions.tolist(), (slope * coefficients[:, at]).tolist(), strict=True)))
    if not names:
        return None
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([["axis", *names], ["intercept", *intercepts]])
    for position in sorted(set().union(*columns)):
        writer.writerow([f"{position:.12g}", *(column.get(position, 0.0) for column in columns)])
    return text.getvalue()
