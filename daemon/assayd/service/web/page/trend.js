// One target over time, with its interval, limits and doubtful results.

import { feed, get, url } from "./api.js";
import { allowLibrary, around, band, chart, level, line, marks } from "./chart.js";
import { byId, element, onChoice, show } from "./dom.js";
import { number, time, withUnit } from "./format.js";

const MINUTES = {
  "10 min": 10,
  "1 h": 60,
  "8 h": 480,
  "1 day": 1440,
  "1 week": 10080,
  "4 weeks": 40320,
  All: null,
};
const DEFAULT_SPAN = "1 day";
const LEAST_SPAN = 60e3;
const COMMIT_MILLISECONDS = 5000; // a result may be stored this long after its time
const WHOLE_EVERY = 600e3;
const MARKS_ACROSS = 120;

// plotly.js knows no time zones, so it is given the local clock's reading as if that were UTC.
const toChart = (at) => new Date(at - new Date(at).getTimezoneOffset() * 60e3).toISOString().slice(0, -1);
const fromChart = (text) =>
  new Date(
    text.includes(" ") ? text.replace(" ", "T").replace(/T\d\d$/, "$&:00") : `${text}T00:00`,
  ).getTime();

/** The line's points. A bucket is drawn from its least to its greatest value, and a silence breaks the line. */
function pointsOf({ buckets, step, timeout }) {
  return buckets.flatMap((bucket, index) => {
    const before = buckets[index - 1];
    const x = toChart(bucket.at);
    const ends = before?.most > bucket.most ? [bucket.most, bucket.least] : [bucket.least, bucket.most];
    const silence = before && bucket.at - before.at > timeout * 1000 + 2 * step ? [{ x }] : [];
    return [...silence, ...[...new Set(ends)].map((y) => ({ ...bucket, x, y }))];
  });
}

/** Marks on doubtful results, as many as have room, and dots where a line would not show the results. */
function marksOf(trend, points, foot) {
  const found = { line: [], uncertain: [], bad: [] };
  const last = { uncertain: -Infinity, bad: -Infinity };
  points.forEach(({ at, x, y, most, quality }, index) => {
    const alone = points[index - 1]?.y == null && points[index + 1]?.y == null;
    if (quality === "good" && (alone || points.length < 60)) found.line.push([x, y]);
    if (at - last[quality] > (trend.to - trend.from) / MARKS_ACROSS) {
      found[quality].push([x, quality === "bad" ? foot : most]);
      last[quality] = at;
    }
  });
  return Object.entries(found).map((each) => marks(...each));
}

function drawTrend(plot, trend, points) {
  const [x, y, low, high] = ["x", "y", "low", "high"].map((key) => points.map((point) => point[key] ?? null));
  const limits = ["low", "high"]
    .map((side) => [trend[`${side}_limit`], side])
    .filter(([limit]) => limit != null);
  // An uncertain result's interval may be vast, and is not allowed to flatten all else.
  const usual = points
    .filter((point) => point.quality === "good")
    .flatMap((point) => [point.low, point.high]);
  const range = around(
    y,
    usual,
    limits.map(([limit]) => limit),
  );
  return plot.draw([band(x, low, high), line(x, y), ...marksOf(trend, points, range[0])], {
    x: { type: "date", range: [toChart(trend.from), toChart(trend.to)] },
    y: { range },
    shapes: limits.map(([limit, side]) => level(limit, `${side} ${limit}`)),
  });
}

/** A trend brought up to `now`, by reading only its last few seconds again, and cut off at `from`. Its buckets count from `origin`. */
async function extended(trend, from, now) {
  const { stream, target, step } = trend;
  const edge =
    trend.origin +
    Math.max(Math.floor((Math.min(trend.to, now) - COMMIT_MILLISECONDS - trend.origin) / step), 0) * step;
  const buckets = Math.max(Math.ceil((now + 1 - edge) / step), 1);
  const end = await get("trend", { stream, target, from: edge, to: edge + buckets * step - 1, buckets });
  const kept = trend.buckets.filter((bucket) => bucket.at >= from && bucket.at < edge);
  return {
    ...trend,
    from: Math.max(from, trend.from),
    to: Math.max(now, end.buckets.at(-1)?.at ?? 0),
    buckets: [...kept, ...end.buckets],
  };
}

function readout({ at, least, most, count, quality }) {
  const value = least === most ? number(most) : `${number(least)} to ${number(most)}`;
  return `${time(at)} · ${value} · ${count > 1 ? `${count} results, at worst ${quality}` : quality}`;
}

/** Sets the panel up, and gives the function that refreshes it. `choose` changes the view. */
export function trendPanel(choose) {
  let points = [];
  const plot = chart(byId("trend"), {
    onPoint: (index) => points[index]?.at && show(byId("trend-readout"), readout(points[index])),
    onZoom: (from, to) => choose({ span: `${fromChart(from)}-${fromChart(to)}` }),
  });
  onChoice(byId("spans"), "span", ({ span }) => choose({ span }));

  /** The span's ends by the daemon's clock, which a tablet's may differ from. */
  function ends({ span = DEFAULT_SPAN, status }) {
    if (/^\d+-\d+$/.test(span)) return span.split("-");
    return [MINUTES[span] ? Date.parse(status.at) - MINUTES[span] * 60e3 : null, null];
  }

  let held; // the trend on show, and what it is a trend of

  async function load(view) {
    if (view.target == null) return null;
    const { stream, target, status } = view;
    const [from, to] = ends(view);
    const buckets = Math.round(byId("trend").clientWidth) || 1000;
    // Late results may land anywhere. Without them, only the end of a long trend needs reading again.
    const key = JSON.stringify([stream, target, view.span, buckets, status.counts.late]);
    const now = Date.parse(status.at);
    if (
      to == null &&
      held?.key === key &&
      held.trend.step > 1000 &&
      now - held.at < Math.min(50 * held.trend.step, WHOLE_EVERY)
    ) {
      return (held.trend = await extended(held.trend, from, now));
    }
    const trend = await get("trend", { stream, target, from, to, buckets });
    held = trend.buckets.length ? { key, trend: { ...trend, origin: trend.from }, at: now } : null;
    return trend;
  }

  const refresh = feed(load, (trend, view, error) => {
    allowLibrary();
    show(
      byId("trend-title"),
      [view.stream, trend && withUnit(trend.target, trend.unit)].filter(Boolean).join(" · "),
    );
    if (!trend?.buckets.length) return plot.empty(error?.message ?? "No values in this span.");
    points = pointsOf(trend);
    return drawTrend(
      plot,
      ends(view)[1] ? trend : { ...trend, to: Math.max(trend.to, trend.from + LEAST_SPAN) },
      points,
    );
  });

  return (view) => {
    const [from, to] = ends(view);
    const button = (span) =>
      element("button", { "data-span": span, "aria-pressed": span === (view.span ?? DEFAULT_SPAN) }, span);
    show(byId("spans"), Object.keys(MINUTES).map(button));
    byId("download").href = url("results.csv", { stream: view.stream, from, to });
    const tenSeconds = view.status.at.slice(0, 18); // so that the window moves on through a silence
    refresh(view, [view.stream, view.target, view.span], to ?? [view.status.sequence, tenSeconds]);
  };
}
