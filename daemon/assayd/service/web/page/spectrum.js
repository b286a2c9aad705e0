// One result's spectrum against the calibration's envelope, its residual, and the list to choose it from.

import { feed, get } from "./api.js";
import { band, chart, line } from "./chart.js";
import { byId, element, finding, mark, onChoice, show } from "./dom.js";
import { measured, time } from "./format.js";

const DIAGNOSTICS = { t2: "T²", q: "Residual Q", neighbor: "Neighbour" };
const AXIS_UNITS = { nm: " nm", "cm-1": " cm⁻¹", "raman_cm-1": " cm⁻¹" };
const LISTED = 50;

function diagnostic([key, name], fractions) {
  const fraction = fractions[key];
  if (fraction == null) return null;
  const text = fraction < 10 ? `${Math.round(100 * fraction)}%` : `${fraction.toFixed(0)}×`;
  return element(
    "span",
    element("span.faint", `${name} `),
    element(fraction > 1 ? "span.mark.uncertain" : "b", text),
  );
}

function resultRow(result, targets, view) {
  return element(
    `tr.${String(result.sequence) === view.sequence ? "chosen" : ""}`,
    { "data-sequence": result.sequence, tabindex: 0 },
    element("td.time", time(result.measured_at)),
    element("td.clip", { title: result.id ?? "" }, result.id ?? `#${result.sequence}`),
    targets.map((target) => element("td.numeric", measured(result.values[target] ?? {}))),
    element("td", mark(result.quality), result.late && element("span.faint", " late")),
  );
}

function draw(plot, curve, ticksuffix, otherwise) {
  if (!curve) return plot.empty(otherwise);
  const traces = [band(curve.axis, curve.low ?? [], curve.high ?? []), line(curve.axis, curve.values)];
  return plot.draw(traces, { x: { ticksuffix, exponentformat: "none" } });
}

/** Sets both panels up, and gives the function that refreshes them. `choose` changes the view. */
export function spectrumPanels(choose) {
  const [spectrum, residual] = ["spectrum", "residual"].map((id) => chart(byId(id)));
  onChoice(byId("results"), "sequence", ({ sequence }) => choose({ sequence }));
  byId("follow").onclick = () => choose({ sequence: null });

  const refreshSpectrum = feed(
    async ({ stream, sequence, target, status }) =>
      status.sequence ? get("spectrum", { stream, sequence, target }) : null,
    async (answer, _view, error) => {
      const result = answer?.result;
      const unit = AXIS_UNITS[answer?.axis_unit] ?? "";
      const name = result && ` of ${result.id ?? `result ${result.sequence}`} `;
      show(
        byId("spectrum-title"),
        "Spectrum",
        name,
        result && element("span.faint", time(result.measured_at)),
      );
      const shares = Object.entries(DIAGNOSTICS)
        .map((each) => diagnostic(each, result?.diagnostics ?? {}))
        .filter(Boolean);
      show(byId("diagnostics"), shares, shares.length > 0 && element("span.faint", "of their limits"));
      show(
        byId("verdict"),
        result?.reasons.map((reason) => finding(result.quality, reason.message)),
      );
      await draw(
        spectrum,
        answer?.spectrum,
        unit,
        error?.message ?? (result ? "No spectrum is stored for this result." : "No spectrum yet."),
      );
      await draw(residual, answer?.residual, unit, "Only a spectrum that was predicted has a residual.");
    },
  );

  const refreshList = feed(
    ({ stream }) => get("results", { stream, last: LISTED }),
    (results, view) => {
      const newestFirst = results?.reverse() ?? [];
      const targets = Object.keys(view.status.values);
      const heads = [
        element("th", "Time"),
        element("th", "Sample"),
        targets.map((name) => element("th.numeric", name)),
      ];
      show(
        byId("results"),
        element("tr", heads, element("th", "Quality")),
        newestFirst.map((each) => resultRow(each, targets, view)),
      );
      const ids = new Set(newestFirst.map((each) => each.id).filter(Boolean));
      if (document.activeElement !== byId("lab-id"))
        show(
          byId("sample-ids"),
          [...ids].map((value) => element("option", { value })),
        );
    },
  );

  return (view) => {
    byId("follow").hidden = !view.sequence;
    refreshSpectrum(view, [view.stream, view.target, view.sequence], view.sequence ?? view.status.sequence);
    // The list holds still under a pointer, or the row would move on before it could be clicked.
    const held = matchMedia("(hover: hover)").matches && byId("results").matches(":hover");
    refreshList(view, [view.stream, view.sequence], held || view.status.sequence);
  };
}
