// What the user has chosen. It lives in the URL's fragment, so that a link or a reload keeps it:
// #run=run-3&compare=run-1,run-2&scale=log

/** @typedef {{run: string, compare: string[], log: boolean}} Selection */

// theme.css has this many series colours, and the run that is shown needs one.
const COLOURS = 8;
export const MAX_COMPARED = COLOURS - 1;

/** @returns {Selection} */
export function readSelection() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const compare = new Set(fields.get("compare")?.split(",").filter(Boolean));
  return {
    run: fields.get("run") ?? "",
    compare: [...compare].slice(0, MAX_COMPARED),
    log: fields.get("scale") === "log",
  };
}

/** @param {Selection} selection */
export function fragment({ run, compare, log }) {
  const fields = [
    run && `run=${encodeURIComponent(run)}`,
    compare.length && `compare=${compare.map(encodeURIComponent).join(",")}`,
    log && "scale=log",
  ];
  return `#${fields.filter(Boolean).join("&")}`;
}

/**
 * Gives each chosen run a colour of its own. A run's number sets its first choice, so that it
 * seldom changes colour as others come and go.
 * @param {Selection} selection
 * @returns {Map<string, string>} From ids to CSS colours.
 */
export function colours({ run, compare }) {
  const slots = new Map();
  for (const id of new Set([...compare, run])) {
    let slot = (Number(id.match(/\d{1,9}/)?.[0] ?? 1) + COLOURS - 1) % COLOURS;
    while ([...slots.values()].includes(slot)) slot = (slot + 1) % COLOURS;
    slots.set(id, slot);
  }
  return new Map([...slots].map(([id, slot]) => [id, `var(--series-${slot})`]));
}
