// A chart's lines and bands as plain SVG, which stands in for the seconds that plotly.js takes to load.

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const numeric = (value) => (typeof value === "string" ? Date.parse(value) : value);

/** The place of a value between two edges, on an axis that has a range or else spans `values`. */
function scale(range, values, first, last) {
  const ends = (range ?? values).filter((value) => value != null).map(numeric);
  const [low, high] = [Math.min, Math.max].map((pick) => ends.reduce((a, b) => pick(a, b), ends[0]));
  return { low, high, place: (value) => first + ((last - first) * (numeric(value) - low)) / (high - low || 1) };
}

/** Draws from plotly.js's own traces and layout, so that the curves stay in place when it takes over. */
export function sketch(traces, { width, height, margin, xaxis, yaxis, font }) {
  const curves = traces.filter((trace) => trace.mode !== "markers");
  const all = (key) => curves.flatMap((curve) => curve[key]);
  const across = scale(xaxis.range, all("x"), margin.l, width - margin.r);
  const up = scale(yaxis.range, all("y"), height - margin.b, margin.t);
  const path = ({ x, y, line, fillcolor }) => {
    const step = (value, index) =>
      value == null ? "" : `${y[index - 1] == null ? "M" : "L"}${across.place(x[index])} ${up.place(value)}`;
    return shape("path", { d: y.map(step).join(""), fill: fillcolor ?? "none", stroke: line?.color ?? "none" });
  };
  const label = (value, y) =>
    shape(
      "text",
      { x: margin.l - 4, y, "text-anchor": "end", "font-size": font.size, fill: font.color },
      value?.toPrecision(3) ?? "",
    );
  const labels = [label(up.high, margin.t + font.size), label(up.low, height - margin.b)];
  return shape("svg", { class: "sketch", width, height }, ...curves.map(path), ...labels);
}
