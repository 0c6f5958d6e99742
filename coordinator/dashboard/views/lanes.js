// Which worker holds which lanes of a run, and where a step's time goes.

import { hasStopped } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, duration, percent } from "../lib/format.js";

// Beyond this many, the gaps between lanes would hide them.
const MAX_LANES_APART = 32;

/** @param {import("../lib/api.js").Run} run */
export function lanes(run) {
  if (run.holders.length === 0) return h("p", { class: "muted" }, "No worker holds any.");
  const { reason, spares, stepSeconds } = run.placement;
  const verb = hasStopped(run) ? "last held by" : "on";
  const deal = `${counted(run.lanes, "lane")} ${verb} ${counted(run.holders.length, "worker")}`;
  return [
    h("p", { class: "muted" }, reason ? `${deal}: ${reason}` : deal),
    h(
      "ul",
      { class: "holders" },
      run.holders.map((holder) => row(holder, run.lanes, range(holder))),
      spares.map((worker) => row({ worker, first: 0, count: 0 }, run.lanes, "spare")),
    ),
    stepTime(stepSeconds),
  ];
}

function range({ first, count }) {
  return count === 1 ? `lane ${first}` : `lanes ${first}–${first + count - 1}`;
}

function row({ worker, first, count }, total, text) {
  return h(
    "li",
    { key: worker },
    h("span", { class: "name clipped", title: worker }, worker),
    h("span", { class: "track" }, cells(first, count, total)),
    h("span", { class: "muted" }, text),
  );
}

function cells(first, count, total) {
  const cell = (lanes, held) =>
    lanes > 0 && h("i", { class: held && "held", style: { flex: lanes } });
  if (total > MAX_LANES_APART) return [cell(first), cell(count, true), cell(total - first - count)];
  return Array.from({ length: total }, (_, lane) => cell(1, lane >= first && lane < first + count));
}

function stepTime(seconds) {
  const parts = Object.entries(seconds);
  const total = parts.reduce((sum, [, each]) => sum + each, 0);
  if (total === 0) return null;
  return h(
    "div",
    { class: "step-time" },
    h("h3", {}, `A step takes ${duration(total)}`),
    h(
      "div",
      { class: "split" },
      parts.map(([name, each]) =>
        h("i", { class: `time-${name}`, style: { width: percent(each / total) } }),
      ),
    ),
    h(
      "ul",
      { class: "muted" },
      parts.map(([name, each]) =>
        h(
          "li",
          {},
          h("i", { class: `swatch time-${name}` }),
          `${name} ${Math.round((100 * each) / total)}%`,
        ),
      ),
    ),
  );
}
