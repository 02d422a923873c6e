// Live and mapped bytes over time. dygraphs writes its labels as HTML, so it is given no name from
// the program: the legend and the tooltip are ours.

const mostLegendKernels = 20;
const mostTooltipKernels = 4;

// The last sample's values hold until the run's end.
function plotRows({ summary, timeline, spans }) {
  const rows = timeline.map((point) => [point.seconds, point.mapped_bytes, point.live_bytes]);
  const [last, ...values] = rows.at(-1);
  const end = spans.reduce((most, span) => Math.max(most, span.end), summary.seconds);
  if (end > last || last === 0) rows.push([end > last ? end : 1e-3, ...values]);
  if (rows[0][0] > 0) rows.unshift([0, null, null]);
  return rows;
}

// With as many digits as the zoom calls for.
function timeInView(graph, seconds) {
  const [begin, end] = graph.xAxisRange();
  return formatTime(seconds, (end - begin) / 1000, end);
}

function drawBackground(context, area, graph, { summary, spans }) {
  context.save();
  context.globalAlpha = 0.08;
  for (const span of spans) {
    const [left, width] = spanPixels(graph, span);
    context.fillStyle = kernelColour(span.kernel);
    // Thin bands would only make stripes.
    if (width > 6) context.fillRect(left, area.y, width, area.h);
  }
  context.globalAlpha = 1;
  if (summary.peak_bytes > 0) {
    const x = Math.round(graph.toDomXCoord(summary.peak_seconds));
    const side = x > area.x + area.w / 2 ? -1 : 1;
    context.fillStyle = colours.text;
    for (let y = area.y; y < area.y + area.h; y += 6) context.fillRect(x, y, 1, 3);
    context.font = canvasFont;
    context.textAlign = side < 0 ? "right" : "left";
    context.fillText(`peak ${formatSize(summary.peak_bytes)}`, x + 6 * side, area.y + 12);
  }
  context.restore();
}

function timelineTooltip(graph, x, { timeline, spans }) {
  const area = graph.getArea();
  if (x < area.x || x > area.x + area.w) return [];
  const seconds = graph.toDataXCoord(x);
  const lines = [element("b", "", timeInView(graph, seconds))];
  const point = timeline.findLast((each) => each.seconds <= seconds);
  if (point) {
    lines.push(
      element("div", "", swatch(colours.live), `${formatSize(point.live_bytes)} live`),
      element("div", "", swatch(colours.mapped), `${formatSize(point.mapped_bytes)} mapped`),
      element("div", "note",
        `${countOf(point.growths, "growth")} and ${countOf(point.trims, "trim")} so far`),
    );
  }
  const spansWithin = (slack) => spans.filter((span) => {
    const [left, width] = spanPixels(graph, span);
    return x >= left - slack && x <= left + width + slack;
  });
  const near = spansWithin(0).length > 0 ? spansWithin(0) : spansWithin(2);
  for (const span of near.slice(0, mostTooltipKernels)) {
    const launches = countOf(span.launches, "launch", "launches");
    lines.push(
      element("div", "code", swatch(kernelColour(span.kernel)), span.kernel || "unknown kernel"),
      element("div", "note", `${launches} in ${formatTime(span.end - span.begin)}`),
    );
  }
  return lines;
}

function showTimelineLegends(spans) {
  byId("series-legend").append(
    element("li", "", swatch(colours.live), "live"),
    element("li", "", swatch(colours.mapped), "mapped"),
    element("li", "", swatch(colours.growth, "up"), "growth"),
    element("li", "", swatch(colours.trim, "down"), "trim"),
  );
  const names = [...new Map(spans.map((span) => [span.kernel, span.short_kernel]))];
  for (const [name, short] of names.slice(0, mostLegendKernels)) {
    const entry = element("li", "", swatch(kernelColour(name)), short || "unknown kernel");
    entry.title = name;
    byId("kernel-legend").append(entry);
  }
  const rest = names.length - mostLegendKernels;
  if (rest > 0) byId("kernel-legend").append(element("li", "note", `and ${rest} more`));
}

function showTimeline(profile) {
  if (profile.timeline.length === 0) return showEmpty("timeline");
  showTimelineLegends(profile.spans);
  const drawTracks = makeTracks(byId("tracks"), profile);
  const graph = new Dygraph(byId("plot"), plotRows(profile), {
    labels: ["seconds", "mapped", "live"],
    series: {
      mapped: { color: colours.mapped, fillAlpha: 0.13 },
      live: { color: colours.live, fillAlpha: 0.3 },
    },
    stepPlot: true,
    fillGraph: true,
    strokeWidth: 1.5,
    includeZero: true,
    legend: "never",
    highlightCircleSize: 0,
    panEdgeFraction: 1e-9,
    gridLineColor: colours.line,
    gridLineWidth: 1,
    axisLineColor: colours.faint,
    rightGap: 8,
    axes: {
      x: {
        drawGrid: false,
        pixelsPerLabel: 90,
        axisLabelWidth: 90,
        axisLabelFormatter: (seconds, granularity, options, drawn) => timeInView(drawn, seconds),
      },
      y: { labelsKMG2: true, axisLabelWidth: 64, axisLabelFormatter: (bytes) => formatSize(bytes) },
    },
    underlayCallback: (context, area, drawn) => drawBackground(context, area, drawn, profile),
    drawCallback: (drawn) => {
      drawTracks(drawn);
      byId("range").textContent =
        drawn.xAxisRange().map((at) => timeInView(drawn, at)).join(" to ");
      byId("reset").disabled = !drawn.isZoomed();
    },
  });
  byId("reset").addEventListener("click", () => graph.resetZoom());
  // Beside the least that a heap maps, a small program's live bytes are a flat line.
  byId("live-only").addEventListener("click", ({ target }) => {
    const [showsMapped] = graph.visibility();
    graph.setVisibility(0, !showsMapped);
    target.setAttribute("aria-pressed", showsMapped);
  });
  addTooltip(byId("chart"), (x) => timelineTooltip(graph, x, profile));
  onWidthChange(byId("chart"), () => graph.resize());
}
