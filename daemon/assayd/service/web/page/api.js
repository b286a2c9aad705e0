// Talking to the daemon. Paths are relative, so the page also works under a proxy's prefix.

import { byId } from "./dom.js";

const LONGEST_REST = 30e3;

export function url(route, query = {}) {
  return `api/${route}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value != null))}`;
}

async function answer(response) {
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { code: body.code });
  return body;
}

export async function get(route, query, seconds = 60) {
  return answer(await fetch(url(route, query), { signal: AbortSignal.timeout(seconds * 1000) }));
}

export const keepToken = (token) => sessionStorage.setItem("token", token.trim());

function askForToken() {
  const dialog = byId("token-dialog");
  dialog.returnValue = byId("token").value = "";
  dialog.showModal();
  return new Promise((resolve, reject) => {
    dialog.onclose = () =>
      dialog.returnValue === "send"
        ? resolve(keepToken(byId("token").value))
        : reject(new Error("Nothing was sent."));
  });
}

/** Post a file as it is, or anything else as JSON. The token is asked for when it is first needed. */
export async function post(route, query, content) {
  if (!sessionStorage.getItem("token")) await askForToken();
  const isFile = content instanceof Blob;
  const response = await fetch(url(route, query), {
    method: "POST",
    headers: {
      Authorization: `Bearer ${encodeURI(sessionStorage.getItem("token"))}`,
      "Content-Type": isFile ? "application/octet-stream" : "application/json",
    },
    body: isFile ? content : JSON.stringify(content),
  });
  if (response.status !== 401) return answer(response);
  sessionStorage.removeItem("token");
  throw new Error("That is not this daemon's token, so nothing was changed.");
}

/**
 * Keeps one panel in step with the daemon, a request at a time.
 *
 * The function that it gives is called at every tick. `subject` says what the panel shows, and a change of it
 * loads at once. `version` changes when there is news, which is loaded less often the longer loading takes.
 * `draw` gets the answer, or null and the error; an answer about an earlier subject is dropped.
 */
export function feed(load, draw) {
  let wanted, shown, busy, restUntil;
  async function step() {
    const { subject, version, view } = wanted;
    const same = shown?.subject === subject;
    if (busy || (same && (shown.version === version || performance.now() < restUntil))) return;
    busy = true;
    const began = performance.now();
    const [data, error] = await load(view).then(
      (data) => [data],
      (error) => [null, error],
    );
    try {
      if (wanted.subject === subject) {
        shown = { subject, version: error && !error.code ? NaN : version };
        await draw(data, view, error);
      }
    } finally {
      busy = false;
    }
    // The first load of a subject includes work that is done only once.
    restUntil = performance.now() + (same ? Math.min(10 * (performance.now() - began), LONGEST_REST) : 0);
    if (wanted.subject !== subject) step();
  }
  return (view, subject, version) => {
    wanted = { view, subject: JSON.stringify(subject), version: JSON.stringify(version) };
    step();
  };
}
