// The page's changes: lab values, typed or as a table, and activating the calibration that they propose.

import { post } from "./api.js";
import { byId, element, finding, onChoice, show } from "./dom.js";
import { withUnit } from "./format.js";

function receiptLines(receipt) {
  const counts = ["added", "corrected", "withdrawn", "unchanged"].filter((key) => receipt[key]);
  return [
    counts.length > 0 &&
      finding("good", `Values: ${counts.map((key) => `${receipt[key]} ${key}`).join(", ")}.`),
    receipt.problems.map((problem) => finding("bad", problem)),
    receipt.notes.map((note) => finding("note", note)),
  ];
}

/** A typed number for the daemon to judge. Only here is it known whether the typist's comma marks decimals. */
function typedNumber({ value }) {
  if (/^[^.,]*,[^.,]*$/.test(value) && (0.5).toLocaleString().includes(",")) return value.replace(",", ".");
  if (/^\s*[-+]?[1-9]\d{0,2},\d{3}\s*$/.test(value))
    throw new Error(`${value} may be read in two ways. Use a decimal point, and no commas.`);
  return value;
}

/** The form as a row of a lab table. */
function typedRow() {
  const [id, at] = [byId("lab-id").value.trim(), byId("lab-time").value];
  const filled = [...byId("lab-values").querySelectorAll("input")].filter((input) => input.value.trim());
  if (!id && !at) throw new Error("Enter the sample's id, or the time of sampling.");
  if (!filled.length) throw new Error("Enter at least one value.");
  const values = Object.fromEntries(filled.map((input) => [input.dataset.target, typedNumber(input)]));
  return { ...values, ...(id && { id }), ...(at && { sampled_at: new Date(at).toISOString() }) };
}

/** Sets the form up, and gives the function that keeps its fields in step with the stream. */
export function labForm() {
  let stream, layout;
  const form = byId("lab-form");
  const who = () => byId("lab-who").value.trim() || "operator page";

  async function attempt(change) {
    const buttons = form.querySelectorAll("button");
    buttons.forEach((button) => (button.disabled = true));
    show(byId("receipt"), await change().catch((error) => finding("bad", error.message)));
    buttons.forEach((button) => (button.disabled = false));
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(async () => {
      const receipt = await post("lab", { stream, who: who() }, typedRow());
      if (!receipt.problems.length)
        form.querySelectorAll("input:not(#lab-who)").forEach((input) => (input.value = ""));
      return receiptLines(receipt);
    });
  };
  byId("lab-choose").onclick = () => byId("lab-file").click();
  byId("lab-file").onchange = ({ target }) => {
    const [file] = target.files;
    if (file)
      attempt(async () => receiptLines(await post("lab", { stream, who: who(), name: file.name }, file)));
    target.value = "";
  };
  onChoice(byId("update"), "activate", ({ activate, grade }) => {
    if (!confirm(`Put the proposed calibration ${activate} in use on ${stream}?`)) return;
    attempt(async () => {
      const order = { calibration: activate, grade, who: who(), why: "proposed from lab values" };
      const status = await post(`streams/${encodeURIComponent(stream)}/activate`, {}, order);
      return finding("good", `Calibration ${status.calibration} is in use.`);
    });
  });

  return ({ status }) => {
    const fields = Object.entries(status.values).map(([target, { unit }]) => [
      target,
      withUnit(target, unit),
    ]);
    if (layout === (layout = JSON.stringify([status.stream, fields]))) return;
    stream = status.stream;
    const input = (target) => element("input", { "data-target": target, inputmode: "decimal" });
    // Made anew, so that a number typed for one stream is never sent for another.
    byId("lab-values").replaceChildren(
      ...fields.map(([target, label]) => element("label", label, input(target))),
    );
    show(byId("receipt"));
  };
}
