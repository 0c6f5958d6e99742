// Axes with round ticks.

/** @typedef {{ticks: number[], share: (value: number) => number}} Scale `share` is from 0 to 1. */

const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
export const DAY = 86400;

/**
 * Widens the range to the ticks around it, of which there are about `count`.
 * @returns {Scale}
 */
export function linearScale(low, high, count) {
  if (high - low <= Math.abs(high) * 1e-6) {
    const margin = Math.abs(high) / 10 || 1;
    [low, high] = [low === 0 ? 0 : low - margin, high + margin];
  }
  const step = roundStep((high - low) / count);
  const ticks = multiples(step, Math.floor(low / step), Math.ceil(high / step));
  return { ticks, share: between(ticks[0], ticks.at(-1)) };
}

/**
 * The same, for a range above zero.
 * @returns {Scale}
 */
export function logScale(low, high, count) {
  let { ticks } = linearScale(low, high, count);
  // Within a narrow range, too few powers of ten would fall.
  if (high / low > 4 || ticks[0] <= 0) {
    const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
    const stride = Math.max(1, Math.ceil((last - first) / (count + 1)));
    const factors = high / low > 100 ? [1] : [1, 2, 5];
    const all = multiples(stride, Math.floor(first / stride), Math.ceil(last / stride)).flatMap(
      (power) => factors.map((factor) => Number(`${factor}e${power}`)),
    );
    ticks = all.filter((_, i) => !(all[i + 1] <= low || all[i - 1] >= high));
  }
  const share = between(Math.log(ticks[0]), Math.log(ticks.at(-1)));
  return { ticks, share: (value) => share(Math.log(value)) };
}

/**
 * Keeps the range as it is, and has ticks at whole epochs.
 * @returns {Scale}
 */
export function epochScale(low, high, count) {
  const step = Math.max(1, roundStep((high - low) / count));
  const ticks = multiples(step, Math.ceil(low / step), Math.floor(high / step));
  return { ticks, share: between(low, high) };
}

/**
 * Keeps a range of Unix seconds as it is, and has at most `count` ticks at round local times.
 * @returns {Scale & {step: number}}
 */
export function timeScale(low, high, count) {
  const least = (high - low) / count;
  const step = TIME_STEPS.find((size) => size > least) ?? DAY * Math.ceil(least / DAY);
  const zone = new Date(high * 1000).getTimezoneOffset() * 60;
  const local = multiples(step, Math.ceil((low - zone) / step), Math.floor((high - zone) / step));
  return { ticks: local.map((tick) => tick + zone), share: between(low, high), step };
}

// The nearest of 1, 2 and 5 times a power of ten.
function roundStep(step) {
  const power = 10 ** Math.floor(Math.log10(step));
  return power * ([1, 2, 5].find((factor) => step / power < factor * 1.5) ?? 10);
}

function multiples(step, first, last) {
  return Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
}

function between(low, high) {
  return (value) => (value - low) / (high - low);
}
