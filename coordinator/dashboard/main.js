// Joins the cluster's state and the user's selection to the views.

import { Refusal } from "./lib/api.js";
import { Cluster } from "./lib/cluster.js";
import { legend, showCurves } from "./views/curves.js";
import { h, render } from "./lib/dom.js";
import { count, counted, moment } from "./lib/format.js";
import { lanes } from "./views/lanes.js";
import { matching, runList } from "./views/run_list.js";
import { runSummary } from "./views/run_summary.js";
import { colours, fragment, readSelection } from "./lib/selection.js";
import { timeline } from "./views/timeline.js";
import { workerList } from "./views/worker_list.js";

const part = (id) => document.getElementById(id);
const cluster = new Cluster(() => chosenRuns(currentSelection()), show);

// The URL's selection, with a run to show if it names none, and without runs that are gone.
function currentSelection() {
  const { runs } = cluster;
  const { run, compare, log } = readSelection();
  return {
    run: run || ((runs.find(({ state }) => state === "running") ?? runs[0])?.id ?? ""),
    compare: compare.filter((id) => runs.some((each) => each.id === id)),
    log,
  };
}

// The run that is shown comes last.
function chosenRuns({ run, compare }) {
  return [...compare.filter((id) => id !== run), run]
    .map((id) => cluster.runs.find((each) => each.id === id))
    .filter(Boolean);
}

function show() {
  showConnection();
  if (!cluster.runs) return;
  const selection = currentSelection();
  // Writing the default down keeps the page from jumping to each new run.
  if (selection.run && !readSelection().run) history.replaceState(null, "", fragment(selection));

  const run = cluster.runs.find(({ id }) => id === selection.run);
  part("empty").hidden = cluster.runs.length > 0;
  part("missing").hidden = cluster.runs.length === 0 || Boolean(run);
  part("run").hidden = !run;
  document.title = run ? `${run.name} · ${run.state} · lockstep` : "lockstep";
  showLists(selection);
  if (run) showRun(run, selection);
}

function showConnection() {
  const { error, runs, updated } = cluster;
  part("connection").className = `state ${error ? "failed" : "succeeded"}`;
  render(part("connection"), error ? "not connected" : "live");
  const cause =
    error instanceof Refusal
      ? `The dashboard got an error: ${error.message}.`
      : "The coordinator does not answer.";
  const age = runs ? ` This page is as of ${moment(updated)}.` : "";
  const next = error?.status === 401 ? "" : " Trying again…";
  render(part("trouble"), error && h("p", {}, `${cause}${age}${next}`));
}

function showLists(selection) {
  const { runs, workers } = cluster;
  const tally = (label, ...states) => {
    const total = runs.filter(({ state }) => states.includes(state)).length;
    return total > 0 && ` · ${count(total)} ${label}`;
  };
  render(
    part("overview"),
    `${counted(workers.length, "worker")} · ${counted(runs.length, "run")}`,
    tally("running", "running", "planning"),
    tally("waiting", "waiting", "queued"),
    tally("failed", "failed"),
  );

  const listed = matching(runs, part("filter").value);
  render(
    part("runs-hint"),
    listed.length < runs.length
      ? `${count(listed.length)} of ${count(runs.length)} match`
      : runs.length > 1 && "Tick to overlay",
  );
  render(part("runs"), runList(listed, selection));
  render(part("workers"), workerList(workers, runs));
}

function showRun(run, selection) {
  const chosen = colours(selection);
  const runs = chosenRuns(selection);
  const hasNamesake = (one) => runs.some((other) => other !== one && other.name === one.name);
  const sources = runs.map((each) => ({
    run: each,
    label: hasNamesake(each) ? `${each.id} ${each.name}` : each.name,
    colour: chosen.get(each.id),
    past: cluster.past(each),
    samples: cluster.samples(each),
  }));
  part("run").style.setProperty("--run", chosen.get(run.id));
  part("log").checked = selection.log;
  render(part("summary"), runSummary(run));
  render(part("legend"), legend(sources));
  render(part("lanes"), lanes(run));
  render(part("timeline"), timeline(run, cluster.past(run), cluster.updated));
  showCurves(part("charts"), sources, selection.log);
}

function choose(change) {
  location.hash = fragment({ ...currentSelection(), ...change });
}

part("runs").addEventListener("change", ({ target }) => {
  const others = currentSelection().compare.filter((id) => id !== target.value);
  choose({ compare: target.checked ? [...others, target.value] : others });
});
part("log").addEventListener("change", ({ target }) => choose({ log: target.checked }));
part("filter").addEventListener("input", () => cluster.runs && showLists(currentSelection()));
// A link to an anchor would replace the selection.
part("skip").addEventListener("click", () => document.querySelector("main").focus());
addEventListener("hashchange", () => {
  if (cluster.runs) show();
  cluster.poll();
});
document.addEventListener("visibilitychange", () => document.hidden || cluster.poll());
cluster.poll();
