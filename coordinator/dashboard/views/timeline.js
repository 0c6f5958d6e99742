// What happened to a run and when: on a time axis, and as a list from new to old.

import { hasStopped } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, clock, count, day, duration, moment, percent } from "../lib/format.js";
import { DAY, timeScale } from "../charts/scales.js";

/** @import {Past, Run} from "../lib/api.js" */

/**
 * @param {Run} run
 * @param {Past | undefined} past
 * @param {number} now In Unix seconds.
 */
export function timeline(run, past, now) {
  const all = events(run, past);
  // The viewer's clock may be behind the coordinator's.
  const end = Math.max(all.at(-1).time, hasStopped(run) ? 0 : Math.floor(now));
  const elapsed = duration(end - run.submitted);
  return [
    h("p", { class: "muted" }, elapsed, hasStopped(run) ? " in all" : " since it was submitted"),
    axis(all, timeScale(all[0].time, Math.max(end, all[0].time + 1), 5)),
    h("ol", { class: "events", tabindex: 0, "aria-label": "Events" }, all.map(row).reverse()),
  ];
}

function events(run, past) {
  const { checkpoints = [], incidents = [] } = past ?? {};
  const happened = [
    ...incidents.map((incident) => ({ ...incident, kind: "incident", key: incident.number })),
    ...checkpoints.map((checkpoint) => ({
      ...checkpoint,
      kind: "checkpoint",
      key: checkpoint.file,
      text: `checkpoint of ${bytes(checkpoint.bytes)}`,
    })),
  ].sort((a, b) => a.time - b.time || a.steps - b.steps);
  const milestone = (text, time, steps) => ({ kind: "milestone", key: text, text, time, steps });
  return [
    milestone("submitted", run.submitted, 0),
    ...happened,
    ...(hasStopped(run) && run.ended ? [milestone(run.state, run.ended, run.steps)] : []),
  ];
}

function axis(all, { ticks, share, step }) {
  const at = (time) => ({ left: percent(share(time)) });
  const label = (time) => (step >= DAY ? day(time) : clock(time).slice(0, step < 60 ? 8 : 5));
  return h(
    "div",
    { class: "time-axis", "aria-hidden": "true" },
    ticks.map((time) => h("span", { style: at(time) }, label(time))),
    all.map(({ kind, key, time, text }) =>
      h("i", { key, class: `mark ${kind}`, style: at(time), title: `${moment(time)} ${text}` }),
    ),
  );
}

function row({ kind, key, time, steps, text }) {
  return h(
    "li",
    { key, class: kind },
    h("i", { class: `mark ${kind}` }),
    h("time", { class: "muted", datetime: new Date(time * 1000).toISOString() }, moment(time)),
    h("span", {}, text),
    h("span", { class: "muted" }, steps > 0 && `step ${count(steps)}`),
  );
}
