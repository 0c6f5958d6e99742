// The list of runs, where the user chooses which to show and which to overlay.

import { h } from "../lib/dom.js";
import { epochsDone, explanation, progressBar, stateLabel } from "./progress.js";
import { MAX_COMPARED, colours, fragment } from "../lib/selection.js";

/** @import {Run} from "../lib/api.js" */
/** @import {Selection} from "../lib/selection.js" */

/**
 * The runs that have every word of `filter` in their name, id or state.
 * @param {Run[]} runs
 * @param {string} filter
 */
export function matching(runs, filter) {
  const words = filter.toLowerCase().split(/\s+/);
  return runs.filter(({ name, id, state }) => {
    const text = `${name} ${id} ${state}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/**
 * @param {Run[]} runs
 * @param {Selection} selection
 */
export function runList(runs, selection) {
  const chosen = colours(selection);
  return runs.map((run) => row(run, selection, chosen.get(run.id)));
}

function row(run, selection, colour) {
  const compared = selection.compare.includes(run.id);
  const full = !compared && selection.compare.length >= MAX_COMPARED;
  const why = explanation(run);
  return h(
    "li",
    { key: run.id, "data-run": run.id, style: { "--run": colour } },
    h("input", {
      type: "checkbox",
      value: run.id,
      checked: compared,
      disabled: full,
      title: full ? `At most ${MAX_COMPARED} runs can be overlaid` : "Overlay its curves",
      "aria-label": `Overlay ${run.name}, ${run.id}`,
    }),
    h(
      "a",
      {
        href: fragment({ ...selection, run: run.id }),
        "aria-current": run.id === selection.run && "true",
      },
      h("span", { class: "name clipped", title: run.name }, run.name),
      stateLabel(run),
      h("span", { class: "muted" }, run.id),
      progressBar(run),
      h("span", { class: "muted epochs", title: "Epochs" }, epochsDone(run)),
      why && h("span", { class: "why" }, why),
    ),
  );
}
