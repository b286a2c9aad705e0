// One target over time, with its interval, limits and doubtful results.

import { feed, get, url } from "./api.js";
import { around, chart, lineInBand, pen } from "./chart.js";
import { byId, element, onChoice, show } from "./dom.js";
import { number, time, withUnit } from "./format.js";

const MINUTES = { "2 min": 2, "15 min": 15, "1 h": 60, "8 h": 480, "1 day": 1440, "1 week": 10080, "5 weeks": 50400, All: null };
const LEAST_SPAN = 60e3;
const MARKS_ACROSS = 120;

/** The chart's columns. A bucket is drawn from its least to its greatest value, and silence breaks the line. */
function columns({ buckets, step, timeout }) {
  const rows = [];
  let before;
  for (const bucket of buckets) {
    if (before && bucket.at - before.at > timeout * 1000 + 2 * step) rows.push([bucket.at - 0.5, null, null, null]);
    const ends = before?.most > bucket.most ? [bucket.most, bucket.least] : [bucket.least, bucket.most];
    [...new Set(ends)].forEach((value, index) => rows.push([bucket.at + index / 4, value, bucket.low, bucket.high, bucket]));
    before = bucket;
  }
  return [0, 1, 2, 3, 4].map((index) => rows.map((row) => row[index]));
}

function drawMarks(plot, trend, [times, values, , , buckets]) {
  const draw = pen(plot);
  if (trend.high_limit != null) draw.level(trend.high_limit, `high ${trend.high_limit}`);
  if (trend.low_limit != null) draw.level(trend.low_limit, `low ${trend.low_limit}`);
  const room = (plot.scales.x.max - plot.scales.x.min) / MARKS_ACROSS;
  const last = { uncertain: -Infinity, bad: -Infinity };
  buckets.forEach((bucket, index) => {
    const alone = values[index] != null && values[index - 1] == null && values[index + 1] == null;
    if (bucket?.quality === "good" && (alone || times.length < 60)) draw.mark("line", times[index], values[index]);
    if (bucket && times[index] - last[bucket.quality] > room) {
      draw.mark(bucket.quality, times[index], bucket.quality === "bad" ? null : bucket.most);
      last[bucket.quality] = times[index];
    }
  });
}

function readout(bucket) {
  if (!bucket) return "Drag across the chart to zoom in";
  const value = bucket.least === bucket.most ? number(bucket.most) : `${number(bucket.least)} to ${number(bucket.most)}`;
  const which = bucket.count > 1 ? `${bucket.count} results, at worst ${bucket.quality}` : bucket.quality;
  return `${time(bucket.at)} · ${value} · ${which}`;
}

/** Sets the panel up, and gives the function that refreshes it. `choose` changes the view. */
export function trendPanel(choose) {
  let trend, table;
  const plot = chart(byId("trend"), {
    ...lineInBand(),
    time: true,
    xRange: () => (trend ? [trend.from, trend.to] : [0, 1]),
    yRange: (_, low, high) => around(low, high, trend?.low_limit, trend?.high_limit),
    cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 8 } },
    hooks: {
      draw: [(plot) => trend && drawMarks(plot, trend, table)],
      setCursor: [(plot) => show(byId("trend-readout"), readout(table?.[4][plot.cursor.idx]))],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          plot.setSelect({ width: 0, height: 0 }, false);
          if (width) choose({ span: [left, left + width].map((x) => Math.round(plot.posToVal(x, "x"))).join("-") });
        },
      ],
    },
  });
  onChoice(byId("spans"), "span", ({ span }) => choose({ span }));

  /** The span's ends by the daemon's clock, which a tablet's may differ from. */
  function ends({ span = "All", status }) {
    if (/^\d+-\d+$/.test(span)) return span.split("-");
    return [MINUTES[span] ? Date.parse(status.at) - MINUTES[span] * 60e3 : null, null];
  }

  const refresh = feed(
    async (view) => {
      const [from, to] = ends(view);
      const buckets = Math.round(byId("trend").clientWidth) || 1000;
      return view.target == null ? null : get("trend", { stream: view.stream, target: view.target, from, to, buckets });
    },
    (answer, view, error) => {
      show(byId("trend-title"), [view.stream, answer && withUnit(answer.target, answer.unit)].filter(Boolean).join(" · "));
      if (!answer?.buckets.length) return plot.empty(error?.message ?? "No values in this span.");
      trend = answer;
      if (ends(view)[0] == null) trend.to = Math.max(trend.to, trend.from + LEAST_SPAN);
      table = columns(trend);
      plot.draw(table.slice(0, 4));
    },
  );

  return (view) => {
    const [from, to] = ends(view);
    const button = (span) => element("button", { "data-span": span, "aria-pressed": span === (view.span ?? "All") }, span);
    show(byId("spans"), Object.keys(MINUTES).map(button));
    byId("download").href = url("results.csv", { stream: view.stream, from, to });
    const tenSeconds = view.status.at.slice(0, 18); // so that the window moves on through a silence
    refresh(view, [view.stream, view.target, view.span], to ?? [view.status.sequence, tenSeconds]);
  };
}
