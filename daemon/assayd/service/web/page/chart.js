// The charts' common look, on top of plotly.js. It reads markup in its labels, so no user's text is given to it.

import { sketch } from "./sketch.js";

const SYMBOLS = { line: "circle", uncertain: "triangle-up", bad: "x" };
const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`).trim();

let library, allow;
const allowed = new Promise((resolve) => (allow = resolve));

/** Starting plotly.js halts the page, so it waits until what has been drawn by now is on the screen. */
export const allowLibrary = () => requestAnimationFrame(() => setTimeout(allow));

async function loadLibrary() {
  await allowed;
  return (library ??= new Promise((onload, reject) => {
    const onerror = () => {
      library = null;
      reject(new Error("The chart library could not be loaded."));
    };
    const script = { src: "page/plotly.min.js", onload, onerror };
    document.head.append(Object.assign(document.createElement("script"), script));
  }));
}

/** The range that holds all of some numbers, with a margin. */
export function around(...numbers) {
  const known = numbers.flat().filter(Number.isFinite);
  if (!known.length) return [0, 1];
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const margin = 0.08 * (high - low) || 0.05 * Math.abs(high) || 1;
  return [low - margin, high + margin];
}

export const line = (x, y, width = 1.6) => ({
  x,
  y,
  mode: "lines",
  hoverinfo: "none",
  line: { color: colour("line"), width },
});

/** The area between two curves, as one polygon for each stretch without a gap. */
export function band(x, low, high) {
  const outline = { x: [], y: [] };
  let start = 0;
  for (let end = 0; end <= x.length; end++) {
    if (end < x.length && low[end] != null && high[end] != null) continue;
    const part = (values) => values.slice(start, end);
    if (end > start) {
      outline.x = outline.x.concat(part(x), part(x).reverse(), null);
      outline.y = outline.y.concat(part(low), part(high).reverse(), null);
    }
    start = end + 1;
  }
  return { ...outline, mode: "none", fill: "toself", fillcolor: colour("band"), hoverinfo: "skip" };
}

/** Dots, triangles or crosses at [x, y] points, by `kind`: "line", "uncertain" or "bad". */
export const marks = (kind, points) => ({
  x: points.map(([x]) => x),
  y: points.map(([, y]) => y),
  mode: "markers",
  hoverinfo: "skip",
  cliponaxis: false,
  marker: { symbol: SYMBOLS[kind], color: colour(kind), size: kind === "line" ? 6 : 10 },
});

/** A dashed level across the whole chart. */
export const level = (y, text = "", kind = "bad") => ({
  type: "line",
  xref: "paper",
  x0: 0,
  x1: 1,
  y0: y,
  y1: y,
  line: { color: colour(kind), width: 1.2, dash: kind === "bad" ? "6px,4px" : "dot" },
  label: {
    text,
    textposition: "start",
    xanchor: "left",
    yanchor: "bottom",
    font: { color: colour(kind), size: 12 },
  },
});

/**
 * A chart that fills its box. It gives `draw(traces, {x, y, shapes})`, where x and y are the axes' own settings,
 * and `empty(text)` to say why there is nothing. `onPoint` gets the index of the point under the pointer.
 */
export function chart(box, { onPoint, onZoom } = {}) {
  const plot = box.appendChild(document.createElement("div"));
  let latest, loading, listening, dragging;

  async function render() {
    if (!latest || !box.clientWidth || dragging) return;
    const { traces, x, y, shapes } = latest;
    const axis = {
      gridcolor: colour("grid"),
      zerolinecolor: colour("rule"),
      exponentformat: "e",
      fixedrange: true,
    };
    const layout = {
      width: box.clientWidth,
      height: box.clientHeight,
      margin: { l: 52, r: 12, t: 6, b: x?.type === "date" ? 38 : 24, pad: 3 },
      paper_bgcolor: colour("panel"),
      plot_bgcolor: colour("panel"),
      font: { family: style.fontFamily, size: 12, color: colour("faint") },
      showlegend: false,
      hovermode: onPoint ? "x" : false,
      dragmode: onZoom ? "zoom" : false,
      xaxis: { ...axis, fixedrange: !onZoom, zeroline: false, ...x },
      yaxis: { ...axis, ...y },
      shapes,
    };
    box.querySelector(".sketch")?.remove();
    if (!window.Plotly) return box.append(sketch(traces, layout));
    await Plotly.react(plot, traces, layout, {
      displayModeBar: false,
      doubleClick: false,
      showTips: false,
      showAxisDragHandles: false,
    });
    if (listening) return;
    listening = true;
    plot.on("plotly_hover", ({ points }) => onPoint(points[0].pointIndex));
    plot.on(
      "plotly_relayout",
      (change) => change["xaxis.range[0]"] && onZoom(change["xaxis.range[0]"], change["xaxis.range[1]"]),
    );
  }

  // Drawing anew would end a drag that is under way.
  box.addEventListener("pointerdown", () => (dragging = Boolean(onZoom)));
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (dragging = false));
  new ResizeObserver(render).observe(box);
  return {
    draw(traces, settings) {
      if (!window.Plotly) {
        loading ??= loadLibrary()
          .then(render, (error) => this.empty(error.message))
          .finally(() => (loading = null));
      }
      delete box.dataset.empty;
      latest = { traces, ...settings };
      return render();
    },
    empty(text) {
      box.dataset.empty = text;
    },
  };
}
