// How the calibration does against the lab: scores, the control chart, and an updated calibration's record.

import { feed, get } from "./api.js";
import { around, chart, level, line, marks } from "./chart.js";
import { byId, element, finding, show } from "./dom.js";
import { number, time, withUnit } from "./format.js";

const POINTS = 60;
const RULES = {
  beyond_3_sep: "the last lab value is more than 3 SEP from what was published",
  two_of_three_beyond_2_sep: "two of the last three lab values are more than 2 SEP away",
  nine_on_one_side: "the last nine lab values all lie on one side",
};
const STATES = {
  active: "is in use",
  shadow: "is proposed, and runs in shadow",
  waiting: "waits for more lab values",
};

const short = (value) => (value == null ? number(value) : String(Number(value.toPrecision(3))));
const figure = (name, value) => element("span", element("span.faint", `${name} `), element("b", value));

function findings(lab) {
  const byTarget = Object.entries(lab?.targets ?? {}).map(([target, score]) => [
    score.alarm && finding("bad", `${target}: ${RULES[score.alarm] ?? score.alarm}.`),
    score.bias_significant &&
      finding("uncertain", `${target}: the bias of ${short(score.bias)} is significant.`),
  ]);
  return [byTarget, lab?.problems.slice(0, 3).map((problem) => finding("uncertain", problem))];
}

function record(update) {
  const heads = ["Judged on", "RMSEP as trained", "as published", "updated"].map((name) =>
    element("th.numeric", name),
  );
  const rows = Object.entries(update.targets).map(([target, each]) =>
    element(
      "tr",
      element("td", target),
      element("td.numeric", `${each.judged} unseen values`),
      [each.trained, each.published, each.updated].map((value) => element("td.numeric", short(value))),
      element(
        "td.numeric",
        each.better ? element("span.mark.good", "better") : element("span.faint", "not shown to be better"),
      ),
    ),
  );
  return [
    element(
      "div.bar",
      element(
        "h2",
        `Calibration ${update.calibration} ${STATES[update.state]} `,
        element("span.faint", `learned from ${update.samples} samples`),
      ),
      update.state === "shadow" &&
        element(
          "button.primary",
          { "data-activate": update.calibration, "data-grade": update.grade ?? "" },
          "Activate",
        ),
    ),
    element("table", element("tr", element("th", "Target"), heads, element("th")), rows),
  ];
}

function drawPairs(plot, pairs) {
  const { sep } = pairs.at(-1);
  // A value that is held back may be a typo far off the scale, so it sets no range and sits at the edge.
  const differences = pairs.map((pair) => (pair.held ? null : pair.difference));
  const range = around(differences, 3 * sep, -3 * sep);
  const found = { line: [], uncertain: [], bad: [] };
  pairs.forEach((pair, index) => {
    const kind = pair.held ? "uncertain" : pair.alarm ? "bad" : "line";
    found[kind].push([index, Math.min(Math.max(pair.difference, range[0]), range[1])]);
  });
  const places = [...pairs.keys()];
  const tickvals = places.filter((index) => index % Math.ceil(Math.max(pairs.length, 10) / 5) === 0);
  return plot.draw([line(places, differences, 1), ...Object.entries(found).map((each) => marks(...each))], {
    x: {
      range: [-0.5, Math.max(pairs.length, 10) - 0.5],
      tickvals,
      ticktext: tickvals.map((index) => time(pairs[index].at)),
    },
    y: { range },
    shapes: sep
      ? [3, 2, -2, -3].map((times) => level(times * sep, "", Math.abs(times) === 3 ? "bad" : "faint"))
      : [],
  });
}

function readout(pair) {
  return (
    pair &&
    `${pair.id ?? ""} ${time(pair.at)} · lab ${number(pair.lab)} · published ${number(pair.predicted)}`
  );
}

/** Sets the panel up, and gives the function that refreshes it. */
export function labPanel() {
  let pairs = [];
  const plot = chart(byId("control-chart"), {
    onPoint: (index) => show(byId("lab-readout"), readout(pairs[index])),
  });
  const refresh = feed(
    async ({ stream, status }) =>
      status.lab ? get("lab", { stream, limit: POINTS * Object.keys(status.values).length }) : [],
    (all, view, error) => {
      pairs = (all ?? [])
        .filter((pair) => pair.target === view.target && pair.difference != null)
        .slice(-POINTS);
      return pairs.length
        ? drawPairs(plot, pairs)
        : plot.empty(error?.message ?? "No lab value has been handed in for this target.");
    },
  );
  return (view) => {
    const { lab, values } = view.status;
    const score = lab?.targets[view.target];
    show(
      byId("lab-title"),
      "Lab check",
      view.target != null && ` · ${withUnit(view.target, values[view.target].unit)}`,
    );
    const figures = score && {
      Pairs: score.pairs,
      Bias: short(score.bias),
      SEP: short(score.sep),
      RMSEP: short(score.rmsep),
    };
    show(
      byId("lab-score"),
      Object.entries(figures ?? {}).map((each) => figure(...each)),
    );
    show(byId("lab-findings"), findings(lab));
    show(byId("update"), lab?.update && record(lab.update));
    refresh(view, [view.stream, view.target], lab);
  };
}
