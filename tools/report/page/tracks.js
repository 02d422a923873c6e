// The strips under the plot, on its time axis: one of growths and trims, then those of kernels.

const trackHeight = 16;
const mostKernelTracks = 4;

// The samples at which a running total rose.
function rises(timeline, key) {
  return timeline.filter((point, at) => point[key] > (at > 0 ? timeline[at - 1][key] : 0));
}

// Spans that overlap go on different tracks, as far as there are tracks.
function stackSpans(spans) {
  const ends = [];
  return [...spans].sort((a, b) => a.begin - b.begin).map((span) => {
    let track = ends.findIndex((end) => end <= span.begin);
    if (track < 0) track = Math.min(ends.length, mostKernelTracks - 1);
    ends[track] = Math.max(ends[track] ?? 0, span.end);
    return { ...span, track };
  });
}

// `direction` is -1 for triangles that point up. Those that would hide each other are drawn once.
function drawMarks(context, xs, direction, colour) {
  const middle = trackHeight / 2;
  let last = -Infinity;
  context.fillStyle = colour;
  for (const x of xs) {
    if (x - last < 4) continue;
    last = x;
    context.beginPath();
    context.moveTo(x, middle + 4 * direction);
    context.lineTo(x - 4, middle - 4 * direction);
    context.lineTo(x + 4, middle - 4 * direction);
    context.fill();
  }
}

// A span's left edge and width in pixels. However short, it can be seen.
function spanPixels(graph, span) {
  const left = graph.toDomXCoord(span.begin);
  return [left, Math.max(graph.toDomXCoord(span.end) - left, 1.5)];
}

// Gives a function that draws the tracks for the plot's present range.
function makeTracks(canvas, { timeline, spans }) {
  const growths = rises(timeline, "growths");
  const trims = rises(timeline, "trims");
  const stacked = stackSpans(spans);
  const kernelTracks = stacked.reduce((most, span) => Math.max(most, span.track + 1), 0);

  return (graph) => {
    const area = graph.getArea();
    const height = (1 + kernelTracks) * trackHeight;
    const context = resetCanvas(canvas, height);
    context.fillStyle = colours.faint;
    context.textAlign = "right";
    context.fillText("grow, trim", area.x - 10, trackHeight / 2);
    if (kernelTracks > 0) context.fillText("kernels", area.x - 10, trackHeight * 1.5);

    const xsOf = (points) => points.map((point) => graph.toDomXCoord(point.seconds))
      .filter((x) => x >= area.x - 1 && x <= area.x + area.w + 1);
    drawMarks(context, xsOf(growths), -1, colours.growth);
    drawMarks(context, xsOf(trims), 1, colours.trim);

    context.beginPath();
    context.rect(area.x, 0, area.w, height);
    context.clip();
    for (const span of stacked) {
      const [left, width] = spanPixels(graph, span);
      context.fillStyle = kernelColour(span.kernel);
      context.fillRect(left, (1 + span.track) * trackHeight + 2, width, trackHeight - 3);
    }
  };
}
