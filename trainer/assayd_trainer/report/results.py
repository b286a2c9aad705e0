"""The report's account of how well one target is predicted, and of its suspect standards."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from assayd.arrays import Matrix, Vector
from assayd.calibration.result import Prediction
from assayd.calibration.statistics import agreement
from assayd_trainer.report.chart import Points, Rule, chart
from assayd_trainer.report.page import Html, decimals_for, figures, fixed, heading, number, paragraph, table
from assayd_trainer.report.verdicts import some_of
from assayd_trainer.screening import Suspect
from assayd_trainer.training import Training

_ALL_SAMPLES, _WORST_SAMPLES = 30, 8
_SHOWN_SUSPECTS = 15
_SUSPECT_STYLE = 3


@dataclass(frozen=True)
class _Predicted:
    """Rows with their predictions, and their T2 and Q as fractions of the limits."""

    label: str
    ids: tuple[str, ...]
    references: Vector
    values: Vector
    fractions: Matrix

    @property
    def errors(self) -> Vector:
        return self.values - self.references

    @property
    def relative(self) -> Vector:
        return 100 * self.errors / np.where(self.references == 0, np.nan, np.abs(self.references))


def with_unit(words: str, training: Training, name: str) -> str:
    """A label followed by the target's unit, if it has one."""
    unit = training.calibration.targets[training.data.targets.index(name)].unit
    return f"{words} ({unit})" if unit else words


def _decimals(training: Training, name: str) -> int:
    return decimals_for(training.calibration.metrics[name]["rmsecv"])


def result_parts(training: Training, name: str, typical: Sequence[Prediction]) -> list[Html]:
    """Statistics, charts and single samples' errors. `typical` results show how wide the intervals are."""
    at, train, test = training.data.targets.index(name), training.data.train, training.data.test
    sets = [
        _Predicted(
            "held-out",
            train.ids,
            train.references[:, at],
            training.held_out[:, at],
            training.fractions[:, at],
        )
    ]
    if "rmsep" in training.calibration.metrics[name]:
        rows = np.array(
            [(r.values[name].value, r.diagnostics.t2, r.diagnostics.q) for r in training.tested], float
        )
        sets.append(_Predicted("test", test.ids, test.references[:, at], rows[:, 0], rows[:, 1:]))
    return [
        _statistics(training, name, sets),
        _intervals(training, name, typical),
        _charts(training, name, sets),
        _samples(sets[-1], _decimals(training, name)),
    ]


def _statistics(training: Training, name: str, sets: list[_Predicted]) -> Html:
    references, fitted = sets[0].references, training.fitted[:, training.data.targets.index(name)]
    found = [agreement(fitted, references), *(agreement(own.values, own.references) for own in sets)]
    labels = ["Fitted (RMSEC)", "Held out (RMSECV)", "Test (RMSEP)"]
    if training.recipe.of_target(training.recipe.optimism, name, 1.0) > 1:
        labels[1] = "Held out, before scaling"
    decimals = decimals_for(found[1].rmse) + 1
    rows = [
        (
            label,
            own.rows,
            *(fixed(value, decimals) for value in (own.rmse, own.bias, own.sep)),
            *map(fixed, (own.slope, own.r2, own.rpd, own.rse), (3, 4, 1, decimals_for(found[1].rse))),
        )
        for label, own in zip(labels, found, strict=False)
    ]
    return table(["", "Rows", "RMSE", "Bias", "SEP", "Slope", "R²", "RPD", "RSE, %"], rows)


def _intervals(training: Training, name: str, results: Sequence[Prediction]) -> Html:
    bounds = np.array([(each.values[name].low, each.values[name].high) for each in results], float)
    halves = np.diff(bounds[np.isfinite(bounds).all(axis=1)]) / 2
    unit = training.calibration.targets[training.data.targets.index(name)].unit
    sentences = (
        [f"A typical 95% interval is ±{number(np.median(halves), 3)} {unit}".rstrip() + "."]
        if len(halves)
        else []
    )
    if (optimism := training.recipe.of_target(training.recipe.optimism, name, 1.0)) > 1:
        sentences.append(
            f"The model was chosen with these rows in view, so RMSECV and the intervals are scaled by "
            f"{optimism:.3g}."
        )
    if test := training.calibration.metrics[name].get("test"):
        sentences.append(
            f"Of the test rows, {test['good']} are good, {test['uncertain']} uncertain and {test['bad']} bad."
        )
        if test["good"]:
            sentences.append(
                f"The good ones have an RMSEP of {test['rmse_good']:.3g}, and {test['coverage']:.0%} of "
                "their intervals hold the reference."
            )
    return paragraph(*sentences)


def _charts(training: Training, name: str, sets: list[_Predicted]) -> Html:
    gross = [row for suspect in training.suspects[name] if suspect.gross for row in suspect.rows]

    def points(pairs: list[tuple[Vector, Vector]]) -> list[Points]:
        marks = [Points(x, y, own.label) for own, (x, y) in zip(sets, pairs, strict=True)]
        return marks + [Points(pairs[0][0][gross], pairs[0][1][gross], "suspect", _SUSPECT_STYLE)] * bool(
            gross
        )

    reference, predicted, error = (
        with_unit(words, training, name)
        for words in ("reference", "predicted", "predicted \N{MINUS SIGN} reference")
    )
    values = points([(own.references, own.values) for own in sets])
    errors = points([(own.references, own.errors) for own in sets])
    relative = points([(own.references, own.relative) for own in sets])
    domain = points([(own.fractions[:, 0], own.fractions[:, 1].clip(min=1e-6)) for own in sets])
    return figures(
        chart("Predicted against reference", reference, predicted, *values, Rule()),
        chart("Residuals", reference, error, *errors, Rule(y=0)),
        chart("Relative error of each sample", reference, "% of the reference", *relative, Rule(y=0)),
        chart(
            "T² against Q",
            "T² / limit",
            "Q / limit",
            *domain,
            Rule(x=1),
            Rule(y=1),
            caption="A result past either line is marked uncertain.",
            log_x=True,
            log_y=True,
        ),
    )


def _samples(own: _Predicted, decimals: int) -> Html:
    rows, caption = np.flatnonzero(np.isfinite(own.errors)), f"The {own.label} rows."
    if len(rows) > _ALL_SAMPLES:
        caption = f"The largest errors of the {len(rows)} {own.label} rows."
        rows = rows[np.argsort(-np.abs(own.errors[rows]), kind="stable")[:_WORST_SAMPLES]]
    columns = np.column_stack([own.references, own.values, own.errors, own.relative])
    places = [decimals] * 3 + [decimals_for(np.nan_to_num(np.abs(own.relative[rows])).max(initial=0))]
    header = ["Sample", "Reference", "Predicted", "Error", "Relative error, %"]
    return table(header, [(own.ids[row], *map(fixed, columns[row], places)) for row in rows], caption)


def suspect_parts(training: Training, name: str) -> list[Html]:
    """The standards that screening flagged or dropped."""
    parts = [heading("Suspect standards")]
    if excluded := training.recipe.excluded(name):
        parts.append(paragraph(f"Left out of training: {some_of(excluded, 50)}."))
    if dropped := training.dropped.get(name):
        parts.append(
            _suspect_table(
                dropped.suspects, "Dropped by screening, as they stood before.", _decimals(training, name)
            )
        )
    if not (suspects := training.suspects[name]):
        return [
            *parts,
            paragraph("No standard in use stands out by its residual, leverage, Q or effect on RSE."),
        ]
    caption = (
        "These are still in the calibration. Those in bold look like gross errors. High leverage or Q "
        "alone means an unusual spectrum, which may be spoiled or valuable. ΔRSE is what leaving the "
        "standard out does to the RSE."
    )
    return [*parts, _suspect_table(suspects, caption, _decimals(training, name))]


def _suspect_table(suspects: list[Suspect], caption: str, decimals: int) -> Html:
    def flags(suspect: Suspect) -> str:
        raised = {
            "residual": suspect.large_residual,
            "RSE": suspect.lowers_rse,
            "leverage": suspect.high_leverage,
            "Q": suspect.large_q,
        }
        return ", ".join(word for word, up in raised.items() if up)

    header = [
        "Sample",
        "Flagged by",
        "Reference",
        "Predicted",
        "Studentized",
        "Leverage",
        "ΔRSE, %",
    ]
    rows = [
        (
            some_of(own.ids, 3),
            flags(own),
            *(fixed(value, decimals) for value in (own.reference, own.predicted)),
            *map(fixed, (own.studentized, own.leverage, own.rse_change), (1, 3, 1)),
        )
        for own in suspects
    ]
    return table(header, rows, caption, [at for at, own in enumerate(suspects) if own.gross], _SHOWN_SUSPECTS)
