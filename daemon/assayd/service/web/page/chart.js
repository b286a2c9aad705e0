// The charts' common look, on top of uPlot.

import { day, timeOfDay } from "./format.js";

const FONT = "12px system-ui, sans-serif";
const style = getComputedStyle(document.documentElement);
export const colour = (name) => style.getPropertyValue(`--${name}`).trim();
export const paint = (name) => () => colour(name);

const tickText = (value) => (value == null ? "" : String(Number(value.toPrecision(8))));

function timeTicks(_plot, ticks, _axis, _space, step) {
  return ticks.map((at) => {
    if (step >= 86400e3 || new Date(at).setHours(0, 0, 0, 0) === at) return day(at);
    return step < 60e3 ? timeOfDay(at) : timeOfDay(at).slice(0, 5);
  });
}

function axis(options) {
  const line = { stroke: paint("grid"), width: 1 };
  return { stroke: paint("faint"), font: FONT, grid: line, ticks: { ...line, size: 4 }, gap: 3, ...options };
}

/** The y range that holds all of some numbers, with a margin. */
export function around(...numbers) {
  const known = numbers.filter(Number.isFinite);
  if (!known.length) return [0, 1];
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const margin = 0.08 * (high - low) || 0.05 * Math.abs(high) || 1;
  return [low - margin, high + margin];
}

/** A line within a band; its data are x, the value, and the band's low and high. */
export const lineInBand = (line = {}) => ({
  series: [{}, { stroke: paint("line"), width: 1.6, points: { show: false }, ...line }, edge(), edge()],
  bands: [{ series: [3, 2], fill: paint("band") }],
});
const edge = () => ({ stroke: "transparent", width: 0, points: { show: false } });

/** A chart that fills its box. It gives `draw(data)`, and `empty(text)` to say why there is nothing. */
export function chart(box, { time = false, xText, xRange, yRange = (_, ...ends) => around(...ends.slice(0, 2)), ...options }) {
  const size = () => ({ width: box.clientWidth || 300, height: box.clientHeight || 200 });
  const width = (_plot, labels) => 14 + 7.5 * Math.max(4, ...(labels ?? []).map((label) => label.length));
  const xValues = time ? timeTicks : (_, ticks) => ticks.map(xText ?? tickText);
  const plot = new uPlot(
    {
      ...size(),
      ms: 1,
      padding: [8, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false } },
      scales: { x: { time, range: xRange }, y: { range: yRange } },
      axes: [
        axis({ size: 24, space: 80, values: xValues }),
        axis({ size: width, values: (_, ticks) => ticks.map(tickText) }),
      ],
      ...options,
    },
    options.series.map(() => []),
    box,
  );
  new ResizeObserver(() => plot.setSize(size())).observe(box);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot.redraw());
  return {
    draw(data) {
      delete box.dataset.empty;
      plot.setData(data);
    },
    empty(text) {
      box.dataset.empty = text;
    },
  };
}

/** Draws on a plot in the units of its data, from a `draw` hook. */
export function pen(plot) {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  const [across, up] = ["x", "y"].map((key) => (value) => plot.valToPos(value, key, true));
  function trace(name, dashes, steps) {
    ctx.save();
    ctx.strokeStyle = ctx.fillStyle = colour(name);
    ctx.setLineDash(dashes.map((length) => length * scale));
    ctx.beginPath();
    steps();
    ctx.restore();
  }
  return {
    /** A dashed level with its label. */
    level(y, label, name = "bad") {
      trace(name, [6, 4], () => {
        ctx.lineWidth = 1.2 * scale;
        ctx.moveTo(bbox.left, up(y));
        ctx.lineTo(bbox.left + bbox.width, up(y));
        ctx.stroke();
        ctx.font = FONT.replace("12", 12 * scale);
        ctx.textAlign = "left";
        ctx.textBaseline = "top";
        ctx.fillText(label, bbox.left + 4 * scale, up(y) + 3 * scale);
      });
    },
    /** A triangle for "uncertain", a cross for "bad", else a dot; at the foot of the plot if `y` is null. */
    mark(kind, x, y) {
      const radius = 4.5 * scale;
      const [left, top] = [across(x), Math.max(Math.min(y == null ? Infinity : up(y), bbox.top + bbox.height - radius), bbox.top)];
      const to = (method, right, down) => ctx[method](left + right * radius, top + down * radius);
      trace(kind, [], () => {
        if (kind === "bad") {
          ctx.lineWidth = 2.2 * scale;
          [[-1, -1], [-1, 1]].forEach(([right, down]) => (to("moveTo", right, down), to("lineTo", -right, -down)));
          return ctx.stroke();
        }
        if (kind === "uncertain") [[0, -1], [1, 0.8], [-1, 0.8]].forEach((corner) => to("lineTo", ...corner));
        else ctx.arc(left, top, 0.7 * radius, 0, 2 * Math.PI);
        ctx.fill();
      });
    },
  };
}
