"""The report of a transfer."""

import numpy as np

from assayd_trainer.report import (
    Html,
    Line,
    Points,
    Rule,
    axis_label,
    chart,
    facts,
    figures,
    page,
    paragraph,
    section,
    table,
    verdict,
)
from assayd_trainer.transfer.transferring import Transferred, root_mean_square


def _summary(done: Transferred) -> Html:
    new, old, unit = done.calibration, done.parent, done.calibration.axis_unit or ""
    rows = [
        [
            after.name,
            after.unit,
            old.metrics.get(after.name, {}).get("rmsecv"),
            new.metrics[after.name]["transfer_rmse"],
            new.metrics[after.name].get("rmsecv"),
            before.half_width,
            after.half_width,
        ]
        for before, after in zip(old.targets, new.targets, strict=True)
    ]
    return section(
        "Summary",
        *(verdict(text, "warning") for text in done.warnings),
        *(verdict(text, "note") for text in done.standards.notes),
        facts(
            {
                "Transferred from": old.id,
                "Primary": new.provenance["transfer"]["primary"],
                "Secondary": new.provenance["transfer"]["secondary"],
                "Standards": len(new.provenance["transfer"]["standards"]),
                "Method": done.method,
                "Axis": f"{len(new.axis)} channels, {new.axis[0]:g} to {new.axis[-1]:g} {unit}",
            }
        ),
        table(
            [
                "Target",
                "Unit",
                "Primary RMSECV",
                "Transfer error",
                "Expected error",
                "Half-width before",
                "After",
            ],
            rows,
            "The transfer error is the root mean square difference between the two instruments' "
            "predictions of a standard that was left out. The expected error and the 95% interval add it "
            "to the model's own.",
        ),
        paragraph(
            f"Given the primary instrument's spectra by mistake, this calibration flags "
            f"{done.flagged:.0%} of the standards.",
            "No lab values were used. Check the result against some with `assayd validate`.",
        ),
    )


def _methods(done: Transferred) -> Html:
    names, choice = list(done.calibration.names), done.choice
    order = np.argsort(-choice.weights.sum(axis=1), kind="stable")
    used = [
        [choice.candidates[at].method, choice.candidates[at].setting, *choice.weights[at].round(3).tolist()]
        for at in order
        if choice.weights[at].any()
    ]
    lines = [[name, *line] for name, line in zip(names, choice.lines, strict=False)]
    return section(
        "Methods",
        table(
            ["Method", *names],
            [[name, *root_mean_square(errors).tolist()] for name, errors in done.errors.items()],
            "Each method's transfer error, with its setting chosen on the other standards.",
            marked={list(done.errors).index(done.method)},
        ),
        table(["Target", "Slope", "Bias"], lines, "The correction in use.")
        if lines
        else table(["Method", "Setting", *names], used, "The maps in use, and their shares.", most=15),
    )


def _standards(done: Transferred) -> Html:
    standards, names = done.standards, done.calibration.names
    resampled = (standards.bridge @ standards.secondary.T).T
    resampled[:, np.diff(standards.bridge.indptr) == 0] = np.nan
    differences, label = resampled - standards.primary, axis_label(done.parent.axis_unit)
    agreement = [
        chart(name, "primary", "secondary, left out", Points(wanted, wanted + errors), Rule())
        for name, wanted, errors in zip(names, done.wanted.T, done.choice.errors.T, strict=True)
    ]
    return section(
        "Standards",
        figures(
            chart(
                "Mean spectra",
                label,
                done.parent.kind or "value",
                Line(standards.axis, standards.primary.mean(axis=0), "primary"),
                Line(standards.axis, resampled.mean(axis=0), "secondary"),
            ),
            chart(
                "Secondary minus primary",
                label,
                "difference",
                Line(standards.axis, differences.mean(axis=0), "mean"),
                Line(standards.axis, differences.std(axis=0), "standard deviation"),
            ),
            *agreement,
        ),
        table(
            ["Sample", *names],
            [
                [name, *errors]
                for name, errors in zip(standards.ids, done.choice.errors.tolist(), strict=True)
            ],
            "Secondary minus primary prediction, with the sample left out.",
        ),
    )


def transfer_report(done: Transferred) -> str:
    """The text of `report.html`."""
    title = f"Transfer of {', '.join(done.calibration.names)}"
    return page(
        title, f"Calibration {done.calibration.id}", [_summary(done), _methods(done), _standards(done)]
    )
