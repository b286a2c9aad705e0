// What stands now on any stream, and the log of what has happened.

import { feed, get } from "./api.js";
import { byId, element, finding, show } from "./dom.js";
import { measured, time } from "./format.js";

const REFRESH_MILLISECONDS = 2000;

/** Two lines of a long text, and the rest at a touch. */
const brief = (...text) => element("span.brief", { tabindex: 0 }, text);

function standing(status) {
  const name = element("b", `${status.stream}: `);
  const alarms = Object.entries(status.values).filter(([, live]) => live.alarm);
  return [
    alarms.map(([target, live]) =>
      finding("bad", name.cloneNode(true), `${target} is ${live.alarm}, at ${measured(live)} ${live.unit}`),
    ),
    status.reasons.length > 0 &&
      finding(status.health, brief(name, status.reasons.map((reason) => reason.message).join(" "))),
  ];
}

function row(event) {
  const source = event.stream && element("span.faint", `${event.stream} `);
  return element(
    "tr",
    element("td.time", time(event.at)),
    element("td", brief(source, element(event.kind === "alarm" ? "b" : "span", event.message))),
  );
}

/** Gives the function that refreshes the panel. */
export function eventsPanel() {
  const refresh = feed(
    () => get("events", { limit: 100 }),
    (events) => events && show(byId("events"), events.map(row)),
  );
  return (view) => {
    const findings = view.streams.map(standing).flat(Infinity).filter(Boolean);
    show(byId("alarms"), findings.length ? findings : finding("good", "No alarm stands."));
    refresh(view, null, Math.floor(performance.now() / REFRESH_MILLISECONDS));
  };
}
