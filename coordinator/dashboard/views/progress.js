// How far a run has come, as the list and the summary both show it.

import { h } from "../lib/dom.js";
import { count, percent } from "../lib/format.js";

/** @import {Run} from "../lib/api.js" */

/** @param {Run} run */
export function stateLabel({ state }) {
  return h("span", { key: "state", class: `state ${state}` }, state);
}

/** @param {Run} run */
export function epochsDone({ epochs, targetEpochs }) {
  return `${count(epochs)} / ${count(targetEpochs)}`;
}

/** @param {Run} run */
export function progressBar(run) {
  const share = run.firstPass?.share ?? run.steps / (run.stepsPerEpoch * run.targetEpochs || 1);
  return h("span", { key: "bar", class: "bar" }, h("i", { style: { width: percent(share) } }));
}

/**
 * Why the run is not simply training, or "".
 * @param {Run} run
 */
export function explanation({ reason, firstPass }) {
  return reason || (firstPass ? `${firstPass.stage}, ${Math.floor(firstPass.share * 100)}%` : "");
}
