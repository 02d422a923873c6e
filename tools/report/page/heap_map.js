// The heap in address order. Each square is a cell, which its parts fill from the bottom.

const mapMargin = 72;
const mapParts = [
  ["live", "live"],
  ["held", "unused, in pages in use"],
  ["free", "in free pages"],
  ["unmapped", "not mapped"],
];

// A cell's bytes in each of `mapParts`. None is negative, whatever the file says.
function splitCell([live, held, mapped], cellBytes) {
  mapped = Math.min(mapped, cellBytes);
  held = Math.min(held, mapped);
  live = Math.min(live, held);
  return [live, held - live, mapped - held, cellBytes - mapped];
}

// The columns are a power of two, so that each row starts at a round offset.
function mapGrid(count, width) {
  const room = Math.max(width - mapMargin, 64);
  let columns = 16;
  while (room / columns > 40 || (count / columns) * (room / columns) > 300) columns *= 2;
  return { columns, pitch: room / columns, rows: Math.ceil(count / columns) };
}

function drawCells(canvas, cells, cellBytes, { columns, pitch, rows }) {
  const context = resetCanvas(canvas, Math.ceil(rows * pitch) + 4);
  const snap = (length) => Math.round(length * devicePixelRatio) / devicePixelRatio;
  const gap = pitch < 5 ? 0 : 1;
  cells.forEach((parts, at) => {
    const [column, row] = [at % columns, Math.floor(at / columns)];
    const [left, top] = [snap(mapMargin + column * pitch), snap(row * pitch)];
    const width = snap(mapMargin + (column + 1) * pitch) - left - gap;
    const height = snap((row + 1) * pitch) - top - gap;
    // Each part is painted over those above it, so that no seam shows between two.
    let bytes = cellBytes;
    for (let part = parts.length - 1; part >= 0; bytes -= parts[part--]) {
      if (parts[part] === 0) continue;
      const filled = Math.max(snap((height * bytes) / cellBytes), 1 / devicePixelRatio);
      context.fillStyle = colours[mapParts[part][0]];
      context.fillRect(left, top + height - filled, width, filled);
    }
  });

  context.fillStyle = colours.faint;
  context.textAlign = "right";
  const rowsPerLabel = 2 ** Math.max(Math.ceil(Math.log2(28 / pitch)), 0);
  for (let row = 0; row < rows; row += rowsPerLabel) {
    const offset = formatSize(row * columns * cellBytes);
    context.fillText(offset, mapMargin - 8, Math.max((row + 0.5) * pitch, 6));
  }
}

function partLines(tag, parts) {
  return mapParts.map(([colour, label], part) => element(tag, "",
    swatch(colours[colour]), element("b", "", formatSize(parts[part])), ` ${label}`));
}

function showHeapMap({ map }) {
  if (map.cells.length === 0) return showEmpty("heap-map");
  const cells = map.cells.map((cell) => splitCell(cell, map.cell_bytes));
  const sums = mapParts.map((_, part) => cells.reduce((sum, cell) => sum + cell[part], 0));
  const full = Math.round((100 * sums[0]) / (sums[0] + sums[1] || 1));
  byId("map-note").textContent = `At ${formatTime(map.seconds)}, in address order. ` +
    `A square is ${formatSize(map.cell_bytes)}. The pages in use are ${full}% full.`;
  byId("map-legend").append(...partLines("li", sums));

  const canvas = byId("cells");
  const grid = () => mapGrid(cells.length, canvas.clientWidth);
  const draw = () => drawCells(canvas, cells, map.cell_bytes, grid());
  draw();
  onWidthChange(canvas, draw);
  addTooltip(canvas, (x, y) => {
    const { columns, pitch } = grid();
    const at = Math.floor(y / pitch) * columns + Math.floor((x - mapMargin) / pitch);
    if (x < mapMargin || !cells[at]) return [];
    const title = `${formatSize(map.cell_bytes)} at offset 0x${(at * map.cell_bytes).toString(16)}`;
    return [element("div", "note", title), ...partLines("div", cells[at])];
  });
}
