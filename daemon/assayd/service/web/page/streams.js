// Every stream at a glance, and the at-line view of one.

import { byId, element, finding, mark, show } from "./dom.js";
import { NOTHING, duration, measured, time } from "./format.js";

function reading(live) {
  return element("span.number", measured(live), live.value != null && element("span.unit", ` ${live.unit}`));
}

const alarm = (live) => live.alarm && element("span.alarm", live.alarm.toUpperCase());

function facts(status) {
  if (status.age == null) return status.reasons[0]?.message ?? "";
  const sample = status.result.id ?? `result ${status.result.sequence}`;
  return [`${duration(status.age)} ago`, sample, status.grade && `grade ${status.grade}`]
    .filter(Boolean)
    .join(" · ");
}

function card(status, view) {
  const chosen = status.stream === view.stream;
  const values = Object.entries(status.values).map(([target, live]) =>
    element(
      "button.value",
      {
        "data-stream": status.stream,
        "data-target": target,
        "aria-pressed": chosen && target === view.target,
      },
      element("span.head", element("span.clip", target), alarm(live)),
      reading(live),
      mark(live.quality),
    ),
  );
  return element(
    `article.stream.${chosen && view.streams.length > 1 ? "chosen" : ""}`,
    { "data-stream": status.stream },
    element("div.bar", element("h2", element("button.clip", status.stream)), mark(status.health)),
    values.length ? element("div.values", values) : element("p", "Spectra are collected, and not predicted."),
    element("p.faint.clip", facts(status)),
  );
}

export function showStreams(view) {
  show(
    byId("streams"),
    view.streams.map((status) => card(status, view)),
  );
}

export function showAtLine({ streams, status }) {
  const button = ({ stream }) =>
    element("button", { "data-stream": stream, "aria-pressed": stream === status.stream }, stream);
  show(byId("at-line-streams"), streams.length > 1 && streams.map(button));
  const { result } = status;
  const id = result ? (result.id ?? `Result ${result.sequence}`) : NOTHING;
  // A sample's result stays true after it has stopped being live, but must not pass for a fresh one.
  const former = result && result.quality !== "bad" && status.quality === "bad";
  const values = Object.entries(former ? result.values : status.values).map(([target, live]) =>
    element(
      "div.panel",
      { "data-quality": live.quality },
      element("span.name.clip", target, element("span.faint", ` ${live.unit}`)),
      element(`span.number.${measured(live).length > 5 ? "long" : ""}`, measured(live)),
      former && live.quality === "good"
        ? element("span.state.faint", "not live")
        : element("span.state", mark(live.quality), alarm(live)),
    ),
  );
  show(
    byId("sample"),
    element(
      "div.panel",
      element(
        "p.faint",
        status.stream,
        result && ` · ${time(result.measured_at)} · ${duration(status.age)} ago`,
      ),
      element(`p.id.${id.length > 24 ? "long" : ""}`, id),
    ),
    element("div.values", values),
    element(
      "ul",
      status.reasons.map((reason) => finding(status.health, reason.message)),
    ),
  );
}
