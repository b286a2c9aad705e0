"""A calibration's linear models as a table for spreadsheets and other programs."""

import csv
import io

import numpy as np

from assayd.calibration.definition import Definition
from assayd.calibration.models.linear import Linear
from assayd.calibration.steps import Chain
from assayd.spreadsheet import as_text


def coefficient_table(definition: Definition) -> str | None:
    """A column per linear model and target: the intercept, then a coefficient per preprocessed channel."""
    names, intercepts, columns = [], [], []
    for number, member in enumerate(definition.members, 1):
        if not isinstance(member.model, Linear):
            continue
        axis = Chain(member.steps, definition.axis).axis
        rows = np.searchsorted(definition.axis, axis if member.channels is None else axis[member.channels])
        for at, name in enumerate(member.targets):
            blended = sum(name in other.targets for other in definition.members) > 1
            names.append(
                as_text(f"{name} (member {number}, weight {member.weight:.4g})" if blended else name)
            )
            intercepts.append(float(member.model.intercepts[at]))
            columns.append(dict(zip(rows.tolist(), member.model.coefficients[:, at].tolist(), strict=True)))
    if not names:
        return None
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([["axis", *names], ["intercept", *intercepts]])
    for row in sorted(set().union(*columns)):
        writer.writerow([f"{definition.axis[row]:.12g}", *(column.get(row, 0.0) for column in columns)])
    return text.getvalue()
