// One line chart over epochs. The pointer or the arrow keys read values off it.

import { h, render } from "../lib/dom.js";
import { count, measure, tickLabels } from "../lib/format.js";
import { linePath } from "./line_path.js";
import { epochScale, linearScale, logScale } from "./scales.js";

/**
 * @typedef {object} Line
 * @property {string} run Its id.
 * @property {string} label
 * @property {string} colour
 * @property {boolean} validation
 * @property {[number, number][]} points Epochs, which rise, and their values.
 * @property {boolean} live Whether its end is moving.
 *
 * @typedef {object} Plot
 * @property {string} title
 * @property {Line[]} lines
 * @property {number[]} incidents The epochs to mark.
 * @property {"linear" | "log" | "from zero"} scale
 */

const HEIGHT = 250;
const TOP = 12;
const BOTTOM = HEIGHT - 24;
const RIGHT_MARGIN = 14;
const DIGIT_WIDTH = 6.8;

export class Chart {
  element = document.createElement("figure");

  /** @type {Plot} */
  #plot;
  /** The axes and lines, kept so that moving the cursor does not compute them again. */
  #drawing = null;
  /** @type {?number} The epoch that the user points at. */
  #cursor = null;
  #resizes = new ResizeObserver(() => this.#draw());

  constructor() {
    const { element } = this;
    element.className = "chart";
    element.tabIndex = 0;
    const point = ({ clientX }) =>
      this.#moveCursor(this.#drawing?.toEpoch(clientX - element.getBoundingClientRect().left));
    element.addEventListener("pointermove", point);
    element.addEventListener("pointerdown", point);
    element.addEventListener("pointerleave", ({ pointerType }) => {
      if (pointerType !== "touch") this.#moveCursor(null);
    });
    element.addEventListener("blur", () => this.#moveCursor(null));
    element.addEventListener("keydown", (event) => this.#press(event));
    this.#resizes.observe(element);
  }

  /** @param {Plot} plot */
  show(plot) {
    this.#plot = plot;
    this.element.setAttribute("aria-label", `${plot.title}. Arrow keys read values.`);
    this.#draw();
  }

  remove() {
    this.#resizes.disconnect();
    this.element.remove();
  }

  #draw() {
    this.#drawing = draw(this.#plot, this.element.clientWidth);
    this.#render();
  }

  #moveCursor(epoch) {
    this.#cursor = epoch ?? null;
    this.#render();
  }

  #press(event) {
    if (!this.#drawing || event.altKey || event.ctrlKey || event.metaKey) return;
    const { first, last } = this.#drawing;
    const at = this.#cursor === null ? null : nearestEpoch(this.#plot.lines, this.#cursor);
    const stride = event.shiftKey ? Math.ceil((last - first) / 10) : 1;
    const targets = {
      ArrowLeft: at === null ? last : Math.max(first, Math.ceil(at) - stride),
      ArrowRight: at === null ? first : Math.min(last, Math.floor(at) + stride),
      Home: first,
      End: last,
      Escape: null,
    };
    if (!(event.key in targets)) return;
    event.preventDefault();
    this.#moveCursor(targets[event.key]);
  }

  #render() {
    const drawing = this.#drawing;
    const reading = drawing && this.#cursor !== null && read(this.#plot, drawing, this.#cursor);
    render(
      this.element,
      h("figcaption", {}, this.#plot.title),
      drawing
        ? h("svg", { height: HEIGHT, "aria-hidden": "true" }, drawing.view, reading?.marks)
        : h("p", { class: "blank", style: { height: `${HEIGHT}px` } }, "Nothing to plot yet"),
      h("div", { role: "status" }, reading?.table),
    );
  }
}

// Returns null if there is no point that the scale can show.
function draw({ lines, incidents, scale }, width) {
  const shows = (value) => Number.isFinite(value) && (scale !== "log" || value > 0);
  let [first, last, low, high] = [Infinity, 0, scale === "from zero" ? 0 : Infinity, -Infinity];
  for (const { points } of lines) {
    for (const [epoch, value] of points) {
      first = Math.min(first, epoch);
      last = Math.max(last, epoch);
      if (!shows(value)) continue;
      low = Math.min(low, value);
      high = Math.max(high, value);
    }
  }
  if (low > high || width === 0) return null;

  const y = (scale === "log" ? logScale : linearScale)(low, high, 5);
  const yLabels = tickLabels(y.ticks);
  const left = 10 + DIGIT_WIDTH * Math.max(...yLabels.map((label) => label.length));
  const right = width - RIGHT_MARGIN;
  const [start, end] = [Math.ceil(first) - 1, Math.ceil(last)];
  const x = epochScale(start, end, Math.max(2, (right - left) / 75));
  const toX = (epoch) => left + x.share(epoch) * (right - left);
  const toY = (value) => (shows(value) ? BOTTOM - y.share(value) * (BOTTOM - TOP) : NaN);
  const toEpoch = (pixel) => start + ((pixel - left) / (right - left)) * (end - start);

  const view = [
    y.ticks.map((tick, i) =>
      h(
        "g",
        { class: "y-tick", transform: `translate(0 ${Math.round(toY(tick)) + 0.5})` },
        h("line", { x1: left, x2: right }),
        h("text", { x: left - 8, dy: "0.32em" }, yLabels[i]),
      ),
    ),
    x.ticks.map((tick) =>
      h(
        "g",
        { class: "x-tick", transform: `translate(${Math.round(toX(tick)) + 0.5} ${BOTTOM})` },
        h("line", { y2: 5 }),
        h("text", { y: 18 }, count(tick)),
      ),
    ),
    h("path", { class: "axis", d: `M${left},${BOTTOM + 0.5}H${right}` }),
    incidents
      .filter((epoch) => epoch >= start && epoch <= end)
      .map((epoch) =>
        h("path", { class: "incident", d: `M${toX(epoch)},${BOTTOM}V${TOP}l-3.5,-6h7l-3.5,6` }),
      ),
    lines.map((line) => drawLine(line, toX, toY)),
  ];
  return { view, first, last, width, toX, toY, toEpoch };
}

function drawLine({ run, colour, validation, points, live }, toX, toY) {
  return h(
    "g",
    { key: `${run} ${validation}`, style: { color: colour } },
    h("path", { class: validation ? "line validation" : "line", d: linePath(points, toX, toY) }),
    live && dot("live", points.at(-1), toX, toY),
  );
}

function dot(kind, [epoch, value], toX, toY, style) {
  const cy = toY(value);
  return Number.isFinite(cy) && h("circle", { class: kind, cx: toX(epoch), cy, r: 3.5, style });
}

// The marks and the table for the epoch nearest to the cursor.
function read({ lines }, { width, toX, toY }, cursor) {
  const epoch = nearestEpoch(lines, cursor);
  const found = lines
    .map((line) => ({ ...line, point: nearestPoint(line.points, epoch) }))
    .filter(({ point }) => point[0] === epoch);
  const x = toX(epoch);
  const marks = h(
    "g",
    { key: "cursor" },
    h("path", { class: "axis", d: `M${x},${TOP}V${BOTTOM}` }),
    found.map(({ point, colour }) => dot("marker", point, toX, toY, { color: colour })),
  );

  const columns = [...new Set(found.map((line) => line.validation))].sort();
  const cell = (run, validation) => {
    const line = found.find((each) => each.run === run && each.validation === validation);
    return h("td", {}, line && measure(line.point[1]));
  };
  const title = `Epoch ${count(Math.ceil(epoch))}${Number.isInteger(epoch) ? "" : " so far"}`;
  const table = h(
    "table",
    // Away from the cursor.
    { class: "readout", style: { [x > width / 2 ? "left" : "right"]: "0" } },
    h(
      "tr",
      {},
      h("th", {}, title),
      columns.map((validation) => h("th", {}, validation ? "validation" : "training")),
    ),
    [...new Map(found.map((line) => [line.run, line])).values()].map(({ run, label, colour }) =>
      h(
        "tr",
        {},
        h("td", {}, h("i", { class: "swatch", style: { color: colour } }), label),
        columns.map((validation) => cell(run, validation)),
      ),
    ),
  );
  return { marks, table };
}

function nearestEpoch(lines, epoch) {
  return lines
    .map(({ points }) => nearestPoint(points, epoch)[0])
    .reduce((best, each) => (Math.abs(each - epoch) < Math.abs(best - epoch) ? each : best));
}

function nearestPoint(points, epoch) {
  let [low, high] = [0, points.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (points[middle][0] < epoch) low = middle;
    else high = middle;
  }
  return points[epoch - points[low][0] < points[high][0] - epoch ? low : high];
}
