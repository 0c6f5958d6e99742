// What the page knows of the cluster, and when it asks again.

import { Refusal, fetchPast, fetchRuns, fetchWorkers, hasStopped } from "./api.js";

/** @import {Past, Run, Worker} from "./api.js" */
/** @typedef {{epoch: number, loss: number, rowsPerSecond: number}} Sample */

const POLL_MS = 1000;
// An incident need not change anything that the list of runs shows.
const MAX_AGE_MS = 5000;
// A history comes whole, so a long one is fetched less often.
const REST_MS_PER_EPOCH = 0.5;
const MAX_SAMPLES = 2000;

export class Cluster {
  /** @type {?Run[]} From new to old, or null before the first answer. */
  runs = null;
  /** @type {Worker[]} */
  workers = [];
  /** @type {?Error} Why the last round of requests failed, if it did. */
  error = null;
  /** When `runs` was last true, in Unix seconds. */
  updated = 0;

  #watched;
  #changed;
  /** @type {Map<string, {past: Past, run: Run, time: number}>} By unique id. */
  #fetched = new Map();
  /** @type {Map<string, Sample[]>} By unique id. */
  #samples = new Map();
  #timer = 0;
  #busy = false;
  #again = false;

  /**
   * @param {() => Run[]} watched Gives the runs whose past is wanted.
   * @param {() => void} changed Is called after each round of requests.
   */
  constructor(watched, changed) {
    this.#watched = watched;
    this.#changed = changed;
  }

  /** @returns {Past | undefined} */
  past(run) {
    return this.#fetched.get(run.uniqueId)?.past;
  }

  /** @returns {Sample[]} What this page has seen since the last epoch of the run's history. */
  samples(run) {
    const known = this.past(run)?.history.at(-1)?.epoch ?? 0;
    return (this.#samples.get(run.uniqueId) ?? []).filter(({ epoch }) => epoch > known);
  }

  /** Asks now, and from then on while the page is visible. Rounds never overlap. */
  async poll() {
    if (this.#busy) {
      this.#again = true;
      return;
    }
    clearTimeout(this.#timer);
    this.#busy = true;
    this.#again = false;
    try {
      await this.#refresh();
      this.error = null;
    } catch (error) {
      this.error = error;
    }
    this.#busy = false;
    if (!document.hidden) this.#timer = setTimeout(() => this.poll(), this.#again ? 0 : POLL_MS);
    this.#changed();
  }

  async #refresh() {
    const runs = await fetchRuns();
    this.workers = await fetchWorkers();
    this.runs = runs;
    this.updated = Date.now() / 1000;

    const watched = this.#watched();
    this.#samples = new Map(watched.map((run) => [run.uniqueId, this.#withSample(run)]));
    for (const id of this.#fetched.keys()) if (!this.#samples.has(id)) this.#fetched.delete(id);
    for (const run of watched) if (this.#isStale(run)) await this.#fetchPast(run);
  }

  async #fetchPast(run) {
    try {
      const past = await fetchPast(run.id);
      this.#fetched.set(run.uniqueId, { past, run, time: performance.now() });
    } catch (error) {
      const justDeleted = error instanceof Refusal && error.status === 404;
      if (!justDeleted) throw error;
    }
  }

  #isStale(run) {
    const fetched = this.#fetched.get(run.uniqueId);
    if (!fetched) return true;
    const differs = (...keys) =>
      keys.some((key) => JSON.stringify(run[key]) !== JSON.stringify(fetched.run[key]));
    if (differs("state", "ended")) return true;
    if (hasStopped(run)) return differs("steps", "outcome");
    const age = performance.now() - fetched.time;
    if (age < fetched.past.history.length * REST_MS_PER_EPOCH) return false;
    return age > MAX_AGE_MS || differs("epochs", "outcome", "holders");
  }

  #withSample(run) {
    if (run.state !== "running") return [];
    const epoch = run.steps / run.stepsPerEpoch;
    // After a failure, a run may go back.
    const samples = this.samples(run).filter((sample) => sample.epoch < epoch);
    if (run.rowsPerSecond > 0 && !Number.isNaN(run.loss)) {
      samples.push({ epoch, loss: run.loss, rowsPerSecond: run.rowsPerSecond });
    }
    return samples.length > MAX_SAMPLES ? samples.filter((_, i) => i % 2 === 0) : samples;
  }
}
