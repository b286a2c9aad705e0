"""The parts that reports are built from. A report is one HTML file with no script and no outside link."""

from assayd_trainer.report.chart import Bars, Line, Points, Rule, Spectra, axis_label, chart
from assayd_trainer.report.page import (
    Html,
    facts,
    figures,
    heading,
    listing,
    number,
    page,
    paragraph,
    section,
    table,
    verdict,
)

__all__ = [
    "Bars",
    "Html",
    "Line",
    "Points",
    "Rule",
    "Spectra",
    "axis_label",
    "chart",
    "facts",
    "figures",
    "heading",
    "listing",
    "number",
    "page",
    "paragraph",
    "section",
    "table",
    "verdict",
]
