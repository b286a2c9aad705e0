"""The report's account of a model: its settings, how they were chosen, and what it rests on."""

import numpy as np

from assayd.calibration.models.linear import Linear
from assayd.calibration.statistics import rmse
from assayd_trainer.chains import describe
from assayd_trainer.choice import Choice
from assayd_trainer.methods.base import Method, pooled_error
from assayd_trainer.recipe import settings_of
from assayd_trainer.report.chart import Bars, Line, Points, Rule, axis_label, chart
from assayd_trainer.report.page import Html, facts, figures, fixed, heading, number, paragraph, table, verdict
from assayd_trainer.report.results import with_unit
from assayd_trainer.report.verdicts import some_of
from assayd_trainer.selection.study import Study
from assayd_trainer.training import Training

_SHOWN_CHAINS = 10
_FEW_CHANNELS = 40


def model_parts(training: Training, choice: Choice) -> list[Html]:
    """A target's only model."""
    entries = {"Method": _method(choice.method), "Preprocessing": describe(choice.preparation.steps)}
    if choice.preparation.channels is not None:
        entries["Wavelengths"] = _wavelengths(choice)
    charts = _charts(training, choice, "")
    return [
        heading("Model"),
        facts(entries),
        *_verdict(choice),
        figures(*charts),
        *_chains(choice),
        *_findings(choice, ""),
    ]


def blend_parts(training: Training, name: str) -> list[Html]:
    """The members whose weighted mean is a target's value."""
    choices, column = training.choices_for(name), training.data.targets.index(name)
    references, total = training.data.train.references[:, column], sum(each.member.weight for each in choices)
    rows, charts, details = [], [], []
    for place, choice in enumerate(choices, 1):
        error = rmse(choice.held_out[:, choice.member.targets.index(name)], references[choice.rows])
        steps = describe(choice.preparation.steps)
        if choice.preparation.channels is not None:
            steps += f"; wavelengths: {_wavelengths(choice)}"
        rows.append(
            (str(place), _method(choice.method), steps, fixed(choice.member.weight / total, 3), error)
        )
        charts += _charts(training, choice, f"Member {place}: ")
        details += [*_verdict(choice), *_findings(choice, f"Member {place}: ")]
    rows.append(("Blend", "", "", fixed(1, 3), rmse(training.held_out[:, column], references)))
    header = ["Member", "Method", "Preprocessing", "Weight", "Held-out RMSE"]
    members = table(header, rows, "The value is the members' weighted mean.", [len(choices)], len(rows))
    return [heading("Model"), members, figures(*charts), *details]


def _method(method: Method) -> str:
    settings = settings_of(method)
    words = [
        key.replace("_", " ") + ("" if value is True else f" {number(value)}")
        for key, value in settings.items()
        if key not in ("name", "seed") and value != getattr(type(method), key, None)
    ]
    return method.name.upper() + (f" ({', '.join(words)})" if words else "")


def _wavelengths(choice: Choice) -> str:
    """The channels in use, with three or more in a row written as a range."""
    channels, words = choice.preparation.channels, []
    assert channels is not None
    for run in np.split(choice.preparation.axis, np.flatnonzero(np.diff(channels) > 1) + 1):
        words += [f"{run[0]:g}\N{EN DASH}{run[-1]:g}"] if len(run) > 2 else [f"{each:g}" for each in run]
    origin = f", chosen by {choice.study.name}" if choice.study else ""
    return f"{len(channels)} of {len(choice.preparation.chain.axis)}{origin}: {some_of(words, 60)}"


def _verdict(choice: Choice) -> list[Html]:
    if choice.study is None:
        return []
    method = (
        "The selection was repeated within every fold, so the held-out errors and the intervals come from "
        "rows that it never saw."
    )
    return [verdict(choice.study.verdict(), choice.study.level), paragraph(method)]


def _error_label(training: Training, choice: Choice, words: str) -> str:
    single = len(choice.member.targets) == 1
    return with_unit(words, training, choice.member.targets[0]) if single else f"{words} / standard deviation"


def _charts(training: Training, choice: Choice, prefix: str) -> list[Html]:
    across, preparation, model = axis_label(training.data.axis_unit), choice.preparation, choice.member.model
    charts = []
    if choice.study:
        charts.append(_paths(training, choice, choice.study, f"{prefix}Errors along the selection"))
    if preparation.channels is not None:
        rows = choice.rows[:: len(choice.rows) // 100 + 1]
        mean = preparation.chain(training.data.train.spectra[rows]).mean(axis=0)
        kept = Points(preparation.axis, mean[preparation.channels], "in use")
        line = Line(preparation.chain.axis, mean, "mean spectrum")
        charts.append(chart(f"{prefix}Selected wavelengths", across, "preprocessed value", line, kept))
    if len(choice.curve) > 1:
        curve = sorted(choice.curve, key=lambda trial: trial.complexity)
        errors = np.array([trial.error for trial in curve])
        charts.append(
            chart(
                f"{prefix}Error against complexity",
                choice.method.complexity_label,
                _error_label(training, choice, "RMSECV"),
                Line([trial.complexity for trial in curve], errors),
                Points([choice.chosen.complexity], [choice.chosen.error], "in use"),
                caption="On the chosen wavelengths, which flatters it." if choice.study else "",
                log_y=bool(np.nanmax(errors) > 10 * np.nanmin(errors) > 0),
            )
        )
    if isinstance(model, Linear):
        sparse = preparation.channels is not None or len(preparation.axis) < _FEW_CHANNELS
        several = len(choice.member.targets) > 1
        marks = [
            ((Points if several else Bars) if sparse else Line)(preparation.axis, column, name * several)
            for name, column in zip(choice.member.targets, model.coefficients.T, strict=True)
        ]
        span = Line(preparation.chain.axis[[0, -1]], [0, 0], style=4)
        charts.append(chart(f"{prefix}Regression coefficients", across, "coefficient", *marks, span))
    return charts


def _paths(training: Training, choice: Choice, study: Study, title: str) -> Html:
    path, test = study.selection.path, training.data.test
    sizes = [len(subset.channels) for subset in path]
    lines = [
        Line(sizes, [subset.error for subset in path], "RMSECV"),
        Line(sizes, study.path, "RMSEP, outer folds"),
    ]
    references = test.references[:, training.data.columns(list(choice.member.targets))]
    if (known := np.isfinite(references).all(axis=1)).sum() > 1:
        with np.errstate(all="ignore"):
            spectra = study.offered(test.spectra[known])
        errors = [pooled_error(subset.predict(spectra), references[known]) for subset in path]
        lines.append(Line(sizes, errors, "RMSEP, test"))
    return chart(
        title,
        "wavelengths kept",
        _error_label(training, choice, "error"),
        *lines,
        Points([len(study.wavelengths)], [study.error], style=1),
        Rule(x=len(study.wavelengths), label="chosen"),
        caption="A linear model scores each subset, and only RMSECV steered the choice. The triangle is the "
        "outer folds' error, each at its own choice.",
        log_x=True,
        log_y=True,
        falling_x=True,
    )


def _chains(choice: Choice) -> list[Html]:
    if len(choice.chains) == 1:
        return []
    ranked = sorted(choice.chains, key=lambda chain: chain[1])
    caption = "The preprocessing that was tried" + (", by PLS before the selection." if choice.study else ".")
    rows = [(describe(steps), error) for steps, error in ranked]
    return [table(["Steps", "RMSECV"], rows, caption, [0], _SHOWN_CHAINS)]


def _findings(choice: Choice, prefix: str) -> list[Html]:
    parts = []
    for finding in choice.findings:
        parts += [heading(prefix + finding.title), paragraph(finding.text)]
        if finding.rows:
            parts.append(table(finding.header, finding.rows))
    return parts
