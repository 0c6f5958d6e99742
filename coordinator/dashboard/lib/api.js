// Reads the coordinator's JSON, which is that of proto/client.proto: 64-bit integers and NaN are
// strings there, and unset fields are absent. Nothing beyond this file needs to know that.

const TIMEOUT_MS = 15_000;

/**
 * @typedef {object} Run
 * @property {string} id
 * @property {string} uniqueId Tells it from a run with its id in another state folder.
 * @property {string} name
 * @property {string} state Such as "running".
 * @property {string} reason
 * @property {number} submitted In Unix seconds, as are all times.
 * @property {number} ended When it last stopped, or 0.
 * @property {number} steps
 * @property {number} stepsPerEpoch
 * @property {number} epochs
 * @property {number} targetEpochs
 * @property {number} rows
 * @property {number} validationRows
 * @property {boolean} windows Whether those count windows.
 * @property {number} weights
 * @property {number} rowsPerSecond
 * @property {number} loss Over the current epoch, or NaN.
 * @property {Map<string, number>} metrics
 * @property {string} positiveClass What precision, recall and f1 are about, of two classes.
 * @property {string[]} notes
 * @property {?{stage: string, share: number}} firstPass
 * @property {?{digest: string, epoch: number, stoppedEarly: boolean}} outcome
 * @property {number} lanes
 * @property {{worker: string, first: number, count: number}[]} holders
 * @property {Placement} placement
 *
 * @typedef {object} Placement
 * @property {string} reason
 * @property {string[]} spares
 * @property {{reading: number, computing: number, waiting: number}} stepSeconds
 *
 * @typedef {object} Epoch
 * @property {number} epoch
 * @property {Map<string, number>} metrics
 * @property {number} rowsPerSecond
 * @property {number} learningRate
 *
 * @typedef {object} Past What the list of runs leaves out.
 * @property {Epoch[]} history
 * @property {{time: number, steps: number, bytes: number, file: string}[]} checkpoints
 * @property {{number: number, time: number, steps: number, text: string}[]} incidents
 *
 * @typedef {{name: string, device: string, run: string, lanes: number, setAside: string}} Worker
 */

/** The coordinator answered, but with an error. */
export class Refusal extends Error {
  constructor(status, text) {
    super(text.trim().slice(0, 300) || `HTTP status ${status}`);
    this.status = status;
  }
}

/** @returns {Promise<Run[]>} From new to old. */
export async function fetchRuns() {
  const { runs = [] } = await get("api/runs");
  return runs.map(toRun).reverse();
}

/** @returns {Promise<Worker[]>} */
export async function fetchWorkers() {
  const { workers = [] } = await get("api/workers");
  return workers.map((worker) => ({
    name: worker.name ?? "",
    device: worker.device ?? "",
    run: worker.run ?? "",
    lanes: number(worker.lane_count),
    setAside: worker.set_aside ?? "",
  }));
}

/** @returns {Promise<Past>} */
export async function fetchPast(id) {
  const { history = [], checkpoints = [], incidents = [] } = await get(runPath(id));
  return {
    history: history.map((epoch) => ({
      epoch: number(epoch.epoch),
      metrics: toMetrics(epoch.metrics),
      rowsPerSecond: number(epoch.rows) / number(epoch.seconds),
      learningRate: number(epoch.learning_rate),
    })),
    checkpoints: checkpoints.map((checkpoint) => ({
      time: number(checkpoint.unix_seconds),
      steps: number(checkpoint.state?.outcome?.steps),
      bytes: number(checkpoint.bytes),
      file: checkpoint.file ?? "",
    })),
    incidents: incidents.map((incident) => ({
      number: number(incident.number),
      time: number(incident.unix_seconds),
      steps: number(incident.steps),
      text: incident.text ?? "",
    })),
  };
}

export function modelPath(id) {
  return `${runPath(id)}/model`;
}

/** Whether the run stays as it is until someone resumes it. */
export function hasStopped(run) {
  return ["succeeded", "failed", "cancelled", "paused"].includes(run.state);
}

function runPath(id) {
  return `api/runs/${encodeURIComponent(id)}`;
}

async function get(path) {
  // fetch refuses a URL with a password in it, which the page's own may have.
  const url = new URL(path, document.baseURI);
  url.username = url.password = "";
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.json();
}

function number(field) {
  return Number(field ?? 0);
}

function toMetrics(metrics = []) {
  return new Map(metrics.map(({ name, value }) => [name, number(value)]));
}

function toRun(run) {
  const { first_pass: firstPass, outcome, placement = {} } = run;
  return {
    id: run.id,
    uniqueId: run.unique_id,
    name: run.name ?? "",
    state: run.state.replace("RUN_STATE_", "").toLowerCase(),
    reason: run.reason ?? "",
    submitted: number(run.submitted_unix_seconds),
    ended: number(run.ended_unix_seconds),
    steps: number(run.steps),
    stepsPerEpoch: number(run.steps_per_epoch),
    epochs: number(run.epochs),
    targetEpochs: number(run.target_epochs),
    rows: number(run.rows),
    validationRows: number(run.validation_rows),
    windows: run.windows ?? false,
    positiveClass: run.positive_class ?? "",
    weights: number(run.weight_count),
    rowsPerSecond: number(run.rows_per_second),
    loss: Number(run.loss ?? NaN),
    metrics: toMetrics(run.metrics),
    notes: run.notes ?? [],
    firstPass: firstPass ? { stage: firstPass.stage ?? "", share: number(firstPass.share) } : null,
    outcome: outcome
      ? {
          digest: outcome.digest ?? "",
          epoch: number(outcome.delivered_epoch),
          stoppedEarly: outcome.stopped_early ?? false,
        }
      : null,
    lanes: number(run.lanes),
    holders: (run.workers ?? []).map((holder) => ({
      worker: holder.worker ?? "",
      first: number(holder.first_lane),
      count: number(holder.lane_count),
    })),
    placement: {
      reason: placement.reason ?? "",
      spares: placement.spare_workers ?? [],
      stepSeconds: {
        reading: number(placement.reading_seconds),
        computing: number(placement.computing_seconds),
        waiting: number(placement.waiting_seconds),
      },
    },
  };
}
