"""A calibration's `report.html`: the summary, the spectra, a section for each target, and the recipe."""

from collections.abc import Sequence

import numpy as np

from assayd.calibration.statistics import relative_standard_error
from assayd_trainer.chains import describe
from assayd_trainer.recipe import recipe_text
from assayd_trainer.report.chart import Spectra, axis_label, chart
from assayd_trainer.report.model import blend_parts, model_parts
from assayd_trainer.report.page import (
    Html,
    facts,
    figures,
    fixed,
    listing,
    number,
    page,
    paragraph,
    section,
    table,
    verdict,
)
from assayd_trainer.report.results import result_parts, suspect_parts
from assayd_trainer.report.verdicts import some_of, verdicts
from assayd_trainer.training import Training

_SHOWN_SPECTRA = 30
_SHOWN_CHAINS = 5
_TERMS = {
    "RMSEC": "Root mean square error on the rows that the model was fitted to. It flatters the model.",
    "RMSECV": "The same on held-out training rows. Replicates of a sample are held out together.",
    "RMSEP": "The same on the test rows, which took no part in any fit or choice.",
    "Bias, SEP": "The mean and the standard deviation of predicted minus reference.",
    "Slope, R²": "The slope of reference on predicted; the share of the references' variance explained.",
    "RPD": "The references' standard deviation divided by SEP.",
    "RSE": "Relative standard error: 100 √(Σ (predicted \N{MINUS SIGN} reference)² / Σ reference²).",
    "T², Q": "How extreme a spectrum is on the training set's principal components, and what they leave.",
    "Interval": "Holds the reference of 95% of held-out rows. It widens for spectra that are less usual.",
}


def calibration_report(training: Training, extra: Sequence[Html] = ()) -> str:
    """The whole page; `extra` sections follow the summary."""
    calibration = training.calibration
    sections = [_summary(training), *extra, _spectra(training)]
    spectra = training.data.train.spectra
    typical = training.tested or calibration.predict_many(spectra[:: len(spectra) // _SHOWN_SPECTRA + 1])
    for name in calibration.names:
        choices = training.choices_for(name)
        if len(choices) > 1:
            model = blend_parts(training, name)
        elif name == choices[0].member.targets[0]:
            model = model_parts(training, choices[0])
        else:
            model = [paragraph(f"Its model is described under {choices[0].member.targets[0]}.")]
        sections.append(
            section(name, *result_parts(training, name, typical), *model, *suspect_parts(training, name))
        )
    recipe = paragraph("Training from this recipe on the same data gives the same calibration.")
    sections += [
        section("Recipe", recipe, listing(recipe_text(training.recipe))),
        section("Terms", facts(_TERMS)),
    ]
    made = calibration.provenance
    when = made["created_at"][:16].replace("T", " ")
    subtitle = f"{calibration.id} · trained {when} UTC · assayd {made['assayd']}"
    return page(f"Calibration for {some_of(calibration.names)}", subtitle, sections)


def _summary(training: Training) -> Html:
    data, recipe = training.data, training.recipe
    rows = []
    for target in training.calibration.targets:
        metrics = training.calibration.metrics[target.name]
        models = [choice.method.name.upper() for choice in training.choices_for(target.name)]
        rows.append(
            [
                f"{target.name} ({target.unit})" if target.unit else target.name,
                f"{number(target.lowest)} to {number(target.highest)}",
                models[0] if len(models) == 1 else f"blend of {', '.join(dict.fromkeys(models))}",
                *map(metrics.get, ("rows", "rmsec", "rmsecv", "rmsep")),
                fixed(metrics["cross_validation"]["r2"], 4),
            ]
        )
    header = ["Target", "References", "Model", "Rows", "RMSEC", "RMSECV", "RMSEP", "R², held out"]
    origin = f"by a {recipe.split.name} split" if recipe.split else "as the table marks them"
    samples = len(np.unique(data.train.groups))
    digest = training.calibration.provenance["rows_sha256"]
    span = f"{data.axis[0]:g} to {data.axis[-1]:g} {data.axis_unit or ''}".rstrip()
    entries = {
        "Data": f"{recipe.data.name} (SHA-256 of the training rows: {digest[:16]}…)",
        "Spectra": f"{len(data.axis)} channels, {span}" + (f", {data.kind}" if data.kind else ""),
        "Training rows": f"{len(data.train.ids)}, of {samples} independent samples",
        "Test rows": f"{len(data.test.ids)}, {origin}" if data.test.ids else "none",
        "Cross-validation": f"{min(recipe.folds, samples)} random folds, seed {recipe.seed}",
    }
    if (held := np.count_nonzero(np.isfinite(training.held_out).any(axis=1))) < len(data.train.ids):
        entries["Cross-validation"] += f"; RMSEC, RMSECV and screening rest on {held} of the rows"
    if len(data.targets) > 1:
        entries["RSE, all targets"] = _overall_rse(training)
    found = [each for name in data.targets for each in verdicts(training, name)]
    found.sort(key=lambda each: each[0] != "warning")
    return section(
        "Summary",
        table(header, rows, most=len(rows)),
        *(verdict(text, level) for level, text in found),
        facts(entries),
        *map(paragraph, data.notes[:20]),
    )


def _overall_rse(training: Training) -> str:
    rows, data = training.calibration.rows, training.data
    text = f"{relative_standard_error(rows.references + rows.residuals, rows.references):.3g}% held out"
    if not training.tested:
        return text
    predicted = np.array(
        [[each.values[name].value for name in data.targets] for each in training.tested], float
    )
    return f"{text}, {relative_standard_error(predicted, data.test.references):.3g}% on the test rows"


def _spectra(training: Training) -> Html:
    data = training.data
    ranked = np.argsort(data.train.references[:, 0], kind="stable")
    raw = data.train.spectra[np.unique(ranked[np.linspace(0, len(ranked) - 1, _SHOWN_SPECTRA).astype(int)])]
    across = axis_label(data.axis_unit)
    caption = f"{len(raw)} of the {len(ranked)} training spectra, from low to high {data.targets[0]}."
    charts = [chart("As measured", across, data.kind or "value", Spectra(data.axis, raw), caption=caption)]
    chains = {describe(choice.preparation.steps): choice.preparation.chain for choice in training.choices}
    for words, chain in list(chains.items())[:_SHOWN_CHAINS]:
        with np.errstate(all="ignore"):
            prepared = chain(raw)
        if chain.steps:
            charts.append(
                chart("After preprocessing", across, "value", Spectra(chain.axis, prepared), caption=words)
            )
        else:
            centred = Spectra(chain.axis, prepared - prepared.mean(axis=0))
            charts.append(chart("Without preprocessing", across, "difference from the mean", centred))
    return section("Spectra", figures(*charts))
