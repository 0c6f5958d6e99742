// The top of a run's page: what it is, where it stands, and its model.

import { hasStopped, modelPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, count, counted, measure } from "../lib/format.js";
import { epochsDone, explanation, progressBar, stateLabel } from "./progress.js";

/** @param {import("../lib/api.js").Run} run */
export function runSummary(run) {
  const why = explanation(run);
  return [
    h(
      "div",
      { class: "title" },
      h("div", {}, h("h1", {}, run.name), stateLabel(run), h("p", { class: "muted" }, facts(run))),
      download(run),
    ),
    why && h("p", { class: `notice ${run.state}` }, why),
    h("dl", { class: "card figures" }, epochFigure(run), speedFigure(run), metricFigures(run)),
    run.notes.length > 0 &&
      h(
        "ul",
        { class: "notice notes", "aria-label": "Notes" },
        run.notes.map((note) => h("li", {}, note)),
      ),
  ];
}

function facts(run) {
  const noun = run.windows ? "window" : "row";
  const digest = run.state === "succeeded" && run.outcome?.digest;
  return [
    run.id,
    run.weights > 0 && ` · ${counted(run.weights, "weight")}`,
    run.rows > 0 && ` · ${counted(run.rows, `training ${noun}`)}`,
    run.validationRows > 0 && ` · ${counted(run.validationRows, `validation ${noun}`)}`,
    run.positiveClass && ` · positive class ${run.positiveClass}`,
    digest && [" · digest ", h("code", {}, digest)],
  ];
}

function download(run) {
  const attributes = run.outcome
    ? { href: modelPath(run.id), download: true }
    : { role: "link", "aria-disabled": "true", title: "There is no checkpoint yet" };
  return h("a", { class: "button", ...attributes }, "Download model");
}

function figure(name, value, ...detail) {
  return h(
    "div",
    { key: name, "data-figure": name },
    h("dt", {}, name),
    h("dd", { class: "value" }, value),
    h("dd", { class: "muted" }, detail),
  );
}

function epochFigure(run) {
  if (!run.outcome?.stoppedEarly) return figure("epochs", epochsDone(run), progressBar(run));
  return figure("epochs", epochsDone(run), `stopped early, kept ${count(run.outcome.epoch)}`);
}

function speedFigure(run) {
  const known = run.rowsPerSecond > 0 && (run.state === "running" || hasStopped(run));
  const detail = run.state === "running" ? `step ${count(run.steps)}` : counted(run.steps, "step");
  return figure("rows per second", known ? compact(run.rowsPerSecond) : "–", detail);
}

// Validation is the figure that matters, where there is one.
function metricFigures({ metrics, loss, state, rowsPerSecond }) {
  const live = state === "running" && rowsPerSecond > 0 && !Number.isNaN(loss);
  const names = [...metrics.keys()].filter((name) => !name.startsWith("val_"));
  return [
    live && figure("current loss", measure(loss), "this epoch so far"),
    names.map((name) => {
      const [training, validation] = [metrics.get(name), metrics.get(`val_${name}`)];
      return validation === undefined
        ? figure(name, measure(training), "training")
        : figure(`val_${name}`, measure(validation), `training ${measure(training)}`);
    }),
  ];
}
