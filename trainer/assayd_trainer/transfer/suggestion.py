"""Which samples to measure on both instruments."""

import numpy as np

from assayd.calibration import Calibration
from assayd.calibration.steps import Chain
from assayd.errors import AssaydError
from assayd.spectra import Table
from assayd_trainer.splits import kennard_stone
from assayd_trainer.transfer.standards import FEWEST, aligned

_COMPONENTS = 10
_MOST_CANDIDATES = 4000  # evenly spaced among more; their distances take 128 MB


def suggest_standards(calibration: Calibration, count: int, table: Table | None = None) -> list[str]:
    """Sample ids that span the domain, the most useful first: the table's, or else the training rows'.

    They are in Kennard-Stone order on the domains' scores, which have unit variance. Spectra that the
    calibration does not call good are passed over, since that order would take them first.
    """
    if table is None:
        ids, spectra, source = list(calibration.rows.ids), calibration.rows.spectra, "the calibration"
    else:
        ids, spectra, source = table.ids, table.spectra, str(table.path)
    first = list({name: row for row, name in reversed(list(enumerate(ids)))}.values())[::-1]
    rows = np.array(first[:: -(-len(first) // max(_MOST_CANDIDATES, count))])
    grid = (table.axis, table.axis_unit, table.kind) if table else (None, None, None)
    rows = rows[[result.quality == "good" for result in calibration.predict_many(spectra[rows], *grid)]]
    if not FEWEST <= count <= len(rows):
        raise AssaydError(
            f"--suggest asks for {count} samples. A transfer needs at least {FEWEST}, and {source} has "
            f"{len(rows)} within the calibration's domain."
        )
    chosen = spectra[rows] if table is None else aligned(calibration, table, rows.tolist())
    scores = []
    for member in calibration.definition.members:
        if domain := member.domain:
            steps = member.steps if member.domain_steps is None else member.domain_steps
            centred = Chain(steps, calibration.axis)(chosen) - domain.mean
            scores.append((centred @ domain.axes.T / domain.deviations)[:, :_COMPONENTS])
    return [ids[row] for row in rows[kennard_stone(np.hstack(scores))[:count]]]
