// Decides which charts the chosen runs need, and what goes on each.

import { Chart } from "../charts/chart.js";
import { h } from "../lib/dom.js";

/** @import {Past, Run} from "../lib/api.js" */
/** @import {Line, Plot} from "../charts/chart.js" */
/** @import {Sample} from "../lib/cluster.js" */
/** @typedef {{run: Run, label: string, colour: string, past?: Past, samples: Sample[]}} Source */

/** @type {Map<string, Chart>} By title. */
const charts = new Map();
/** All that the charts were last drawn from. */
let drawn = [];

/**
 * @param {Element} container
 * @param {Source[]} sources The run that is shown comes last, and so lies on top.
 * @param {boolean} log
 */
export function showCurves(container, sources, log) {
  const inputs = sources
    .flatMap(({ run, label, colour, past, samples }) => {
      return [run.uniqueId, run.state, label, colour, past, samples.at(-1)];
    })
    .concat(log);
  if (inputs.length === drawn.length && inputs.every((input, i) => input === drawn[i])) return;
  drawn = inputs;

  const wanted = plots(sources, log);
  for (const [title, chart] of charts) {
    if (wanted.some((plot) => plot.title === title)) continue;
    chart.remove();
    charts.delete(title);
  }
  container.dataset.count = wanted.length;
  wanted.forEach(({ title }, i) => {
    if (!charts.has(title)) charts.set(title, new Chart());
    const { element } = charts.get(title);
    if (container.children[i] !== element) container.insertBefore(element, container.children[i]);
  });
  // Only now do they all have their widths.
  for (const plot of wanted) charts.get(plot.title).show(plot);
}

/** @param {Source[]} sources */
export function legend(sources) {
  const key = (kind, text) => h("li", { key: kind, class: "muted" }, h("i", { class: kind }), text);
  return [
    sources.map(({ run, label, colour }) =>
      h(
        "li",
        { key: run.id, title: run.id },
        h("i", { class: "swatch", style: { color: colour } }),
        h("span", { class: "clipped" }, label),
      ),
    ),
    key("key-training", "training"),
    sources.some(({ run }) => run.validationRows > 0) && key("key-validation", "validation"),
    incidentEpochs(sources.at(-1)).length > 0 && key("key-incident", "incident"),
  ];
}

/** @returns {Plot[]} */
function plots(sources, log) {
  const incidents = incidentEpochs(sources.at(-1));
  const plot = (title, scale, linesOf) => ({
    title,
    scale,
    incidents,
    lines: sources.flatMap(linesOf).filter(({ points }) => points.length > 0),
  });
  const scale = log ? "log" : "linear";
  return [
    ...metricNames(sources).map((name) =>
      plot(`${name} by epoch`, scale, (source) => [
        line(source, ({ metrics }) => metrics.get(name), name === "loss" && ((now) => now.loss)),
        { ...line(source, ({ metrics }) => metrics.get(`val_${name}`)), validation: true },
      ]),
    ),
    plot("rows per second", "from zero", (source) => line(source, speed, speed)),
    sources.some(hasSchedule) &&
      plot("learning rate", scale, (source) => line(source, (epoch) => epoch.learningRate)),
  ].filter(Boolean);
}

/** @returns {Line} */
function line({ run, label, colour, past, samples }, ofEpoch, ofSample) {
  const points = (past?.history ?? [])
    .map((epoch) => [epoch.epoch, ofEpoch(epoch)])
    .filter(([, value]) => value !== undefined);
  const recent = ofSample ? samples.map((sample) => [sample.epoch, ofSample(sample)]) : [];
  return {
    run: run.id,
    label,
    colour,
    validation: false,
    points: points.concat(recent),
    live: Boolean(ofSample) && run.state === "running",
  };
}

function speed({ rowsPerSecond }) {
  return rowsPerSecond;
}

// An epoch lacks the metrics of an output whose label none of its rows had.
function metricNames(sources) {
  const epochs = sources.flatMap(({ past }) => past?.history ?? []);
  const names = epochs.flatMap(({ metrics }) => [...metrics.keys()]);
  return [...new Set(["loss", ...names.map((name) => name.replace(/^val_/, ""))])];
}

function hasSchedule({ past }) {
  return past?.history.some((epoch) => epoch.learningRate !== past.history[0].learningRate);
}

function incidentEpochs({ run, past }) {
  return (past?.incidents ?? [])
    .filter(({ steps }) => steps > 0)
    .map(({ steps }) => steps / run.stepsPerEpoch);
}
