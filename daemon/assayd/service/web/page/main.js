// Asks for the status twice a second, and draws the view that the address names after its #.
//
// The page asks rather than listens: an answer that does not come shows that the daemon is lost, and tabs
// left open use up none of the few connections that a browser allows to one host.

import { get, keepToken } from "./api.js";
import { byId, mark, onChoice, show } from "./dom.js";
import { eventsPanel } from "./events.js";
import { time } from "./format.js";
import { labForm } from "./lab-form.js";
import { labPanel } from "./lab.js";
import { spectrumPanels } from "./spectrum.js";
import { showAtLine, showStreams } from "./streams.js";
import { trendPanel } from "./trend.js";

const TICK_MILLISECONDS = 500;
const PATIENCE_SECONDS = 4;
const SEVERITY = ["failure", "function_check", "out_of_specification", "maintenance_required"];

let streams = [];
let heardAt = null;
let fault = null;

const chosen = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function choose(changes) {
  const entries = Object.entries({ ...chosen(), ...changes }).filter(([, value]) => value != null);
  history.replaceState(null, "", `#${new URLSearchParams(entries)}`);
  draw();
}

/** A stream of which nothing is known any more. */
function unknown(status) {
  const values = Object.entries(status.values).map(([target, { unit }]) => [
    target,
    { value: null, unit, quality: "bad" },
  ]);
  const reasons = [{ message: "No contact with the daemon." }];
  return {
    ...status,
    health: "failure",
    quality: "bad",
    reasons,
    values: Object.fromEntries(values),
    age: null,
    result: null,
  };
}

function drawContact(lost) {
  document.body.classList.toggle("lost", lost);
  byId("lost").hidden = !lost;
  const remedy = fault?.code === "token" ? "Reload the page to sign in again." : "Trying again…";
  show(
    byId("lost"),
    lost &&
      `No contact with the daemon${heardAt ? ` since ${time(heardAt)}` : ""}. Nothing here is live. ${remedy}`,
  );
  show(byId("connection"), lost ? mark("failure") : heardAt && `Live · ${time(heardAt)}`);
  const worst = SEVERITY.find((health) => streams.some((status) => status.health === health));
  document.title = [lost ? "No contact" : worst?.replaceAll("_", " "), "assayd"].filter(Boolean).join(" · ");
}

function draw() {
  const wanted = chosen();
  if (wanted.token) {
    keepToken(wanted.token);
    return choose({ token: null });
  }
  // Judged by the clock too, for a tablet that wakes up with old numbers on its screen.
  const lost = Boolean(fault) || (heardAt != null && Date.now() - heardAt > (PATIENCE_SECONDS + 1) * 1000);
  drawContact(lost);
  const atLine = wanted.view === "at-line";
  for (const [id, shown] of [
    ["overview", !atLine],
    ["at-line", atLine],
  ]) {
    byId(id).hidden = !shown;
    byId(`show-${id}`).setAttribute("aria-pressed", shown);
  }
  if (!streams.length) return;
  const known = lost ? streams.map(unknown) : streams;
  const status = known.find(({ stream }) => stream === wanted.stream) ?? known[0];
  const targets = Object.keys(status.values);
  const target = targets.includes(wanted.target) ? wanted.target : targets[0];
  const view = { ...wanted, streams: known, status, stream: status.stream, target };
  if (atLine) return showAtLine(view);
  showStreams(view);
  for (const refresh of lost ? [events] : panels) refresh(view);
}

async function poll() {
  const askedAt = Date.now();
  try {
    ({ streams } = await get("status", {}, PATIENCE_SECONDS));
    [heardAt, fault] = [askedAt, null];
  } catch (error) {
    fault = error;
  }
  setTimeout(poll, TICK_MILLISECONDS);
  draw();
}

const events = eventsPanel();
const panels = [trendPanel(choose), spectrumPanels(choose), events, labPanel(), labForm()];
byId("show-overview").onclick = () => choose({ view: null });
byId("show-at-line").onclick = () => choose({ view: "at-line" });
for (const id of ["streams", "at-line-streams"]) {
  onChoice(byId(id), "stream", ({ stream, target }) => choose({ stream, target, sequence: null }));
}
addEventListener("hashchange", draw);
document.addEventListener("visibilitychange", draw);
poll();
