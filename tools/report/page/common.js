// What the parts of the page share. Names from the program reach the document only through
// `element`, `textContent` and `title`, none of which reads markup.

const byId = (id) => document.getElementById(id);

// A child that is a string becomes text.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Puts a section's note in place of its content.
function showEmpty(id) {
  for (const part of byId(id).querySelectorAll(".content, .heading :not(h2)")) part.hidden = true;
  byId(id).querySelector(".empty").hidden = false;
}

const formatCount = (count) => count.toLocaleString("en-US");
const countOf = (count, one, many = `${one}s`) =>
  `${formatCount(count)} ${count === 1 ? one : many}`;

// As format_size does in the command.
function formatSize(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.length; ++unit) bytes /= 1024;
  return `${Math.round(bytes * 10) / 10} ${units[unit]}`;
}

// With enough digits to tell apart two times that differ by `step`. `scale` chooses the unit.
function formatTime(seconds, step = seconds / 100, scale = seconds) {
  if (seconds === 0) return "0 s";
  const [factor, unit] = scale >= 1 ? [1, "s"] : scale >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  const decimals = Math.min(Math.max(Math.ceil(-Math.log10(step * factor)), 0), 9);
  return `${Number((seconds * factor).toFixed(decimals))} ${unit}`;
}

// The colours that page.css names, for the canvases.
const rootStyle = getComputedStyle(document.documentElement);
const colours = Object.fromEntries(
  ["text", "faint", "line", "live", "held", "free", "unmapped", "mapped", "growth", "trim"].map(
    (name) => [name, rootStyle.getPropertyValue(`--${name}`).trim()],
  ),
);
const canvasFont = "11px Inter, system-ui, sans-serif";

const kernelPalette = ["#7c5cd6", "#14a3a3", "#e0679a", "#d9a514", "#5aa83c", "#e2743a", "#3f9be0",
  "#9a6b4f", "#b455c4", "#56657d"];
const kernelColours = new Map();

// A kernel keeps its colour throughout the page.
function kernelColour(name) {
  if (!kernelColours.has(name)) {
    kernelColours.set(name, kernelPalette[kernelColours.size % kernelPalette.length]);
  }
  return kernelColours.get(name);
}

function swatch(colour, shape = "") {
  const made = element("span", `swatch ${shape}`);
  made.style.background = colour;
  return made;
}

// Clears a canvas, and gives a context that draws in CSS pixels at the screen's resolution.
function resetCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = canvasFont;
  context.textBaseline = "middle";
  return context;
}

// A notebook may lay the page out only after it has run, so nothing relies on the first width.
function onWidthChange(target, redraw) {
  let width = 0;
  new ResizeObserver(() => {
    if (target.clientWidth === width || target.clientWidth === 0) return;
    width = target.clientWidth;
    requestAnimationFrame(redraw);
  }).observe(target);
}

// `linesAt(x, y)` gives the tooltip's lines for a place in `target`, or none.
function addTooltip(target, linesAt) {
  const tooltip = byId("tooltip");
  target.addEventListener("mouseleave", () => (tooltip.hidden = true));
  target.addEventListener("mousemove", ({ clientX, clientY }) => {
    const { left, top } = target.getBoundingClientRect();
    const lines = linesAt(clientX - left, clientY - top);
    tooltip.replaceChildren(...lines);
    tooltip.hidden = lines.length === 0;
    const beside = (at, size, room) =>
      Math.max(at + 14 + size < room ? at + 14 : at - 14 - size, 0);
    tooltip.style.left = `${beside(clientX, tooltip.offsetWidth, innerWidth)}px`;
    tooltip.style.top = `${beside(clientY, tooltip.offsetHeight, innerHeight)}px`;
  });
}
