/**
 * The SVG path through points that go from left to right. Of those within one column of pixels it
 * keeps the highest and the lowest, so its size is bounded and no spike is lost. A point that is
 * not finite leaves a gap.
 * @param {[number, number][]} points
 * @param {(value: number) => number} toX
 * @param {(value: number) => number} toY
 */
export function linePath(points, toX, toY) {
  let path = "";
  let drawing = false;
  let column = null;

  const flush = () => {
    if (!column) return;
    for (const { x, y } of [...new Set([column.top, column.bottom])].sort((a, b) => a.x - b.x)) {
      const place = `${x.toFixed(1)},${y.toFixed(1)}`;
      // A line of no length shows as a dot, so that a lone point can be seen.
      path += drawing ? `L${place}` : `M${place}h0`;
      drawing = true;
    }
    column = null;
  };

  for (const [epoch, value] of points) {
    const point = { x: toX(epoch), y: toY(value) };
    if (!Number.isFinite(point.y)) {
      flush();
      drawing = false;
      continue;
    }
    if (column?.x !== Math.floor(point.x)) flush();
    column ??= { x: Math.floor(point.x), top: point, bottom: point };
    if (point.y < column.top.y) column.top = point;
    if (point.y > column.bottom.y) column.bottom = point;
  }
  flush();
  return path;
}
