// Every attached worker, and what it is doing.

import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";

/** @import {Run, Worker} from "../lib/api.js" */

/**
 * @param {Worker[]} workers
 * @param {Run[]} runs
 */
export function workerList(workers, runs) {
  if (workers.length === 0) {
    return h("li", { class: "muted" }, "None is attached. Start lockstep-worker.");
  }
  return workers.map((worker) => {
    const [kind, text] = activity(worker, runs);
    return h(
      "li",
      { key: worker.name },
      h("span", { class: "name clipped", title: worker.name }, worker.name),
      h("span", { class: `state ${kind}` }, text),
      h("span", { class: "muted device clipped", title: worker.device }, worker.device),
      worker.setAside && h("span", { class: "why" }, worker.setAside),
    );
  });
}

function activity(worker, runs) {
  if (worker.setAside) return ["failed", "set aside"];
  if (!worker.run) return ["idle", "idle"];
  if (worker.lanes > 0) return ["running", `${counted(worker.lanes, "lane")} of ${worker.run}`];
  const spares = runs.find((run) => run.id === worker.run)?.placement.spares ?? [];
  return spares.includes(worker.name)
    ? ["idle", `spare for ${worker.run}`]
    : ["planning", `preparing ${worker.run}`];
}
