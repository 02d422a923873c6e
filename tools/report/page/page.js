// Reads the profile, and shows its summary and each section.

function showHeader(summary) {
  const command = summary.command || "unknown command";
  document.title = `${command} · lanemalloc`;
  byId("command").textContent = byId("command").title = command;
  const time = formatTime(summary.seconds);
  const hasEnded = summary.state === "ended";
  byId("run").textContent = [
    summary.device_name,
    summary.host,
    `process ${summary.pid}`,
    hasEnded ? `ended after ${time}` : "",
  ].filter(Boolean).join(" · ");

  if (hasEnded) return;
  const cause = summary.state === "faulted"
    ? "A kernel faulted."
    : "The process was killed, or is still running.";
  byId("warning").append(
    element("b", "", cause), ` The figures are those of the last sample, at ${time}.`);
  byId("warning").hidden = false;
}

function showSummary(summary) {
  const add = (label, value, note, isBad = false) => byId("summary").append(element("div", "",
    element("dt", "", label),
    element("dd", isBad ? "value bad" : "value", value),
    element("dd", "note", note)));
  const hasEnded = summary.state === "ended";
  add("Peak", formatSize(summary.peak_bytes), `live at ${formatTime(summary.peak_seconds)}`);
  add("Most mapped", formatSize(summary.most_mapped_bytes),
    `limit ${formatSize(summary.limit_bytes)}`);
  add("Allocated", formatSize(summary.bytes), `in ${countOf(summary.calls, "call")}`);
  add("Growths", formatCount(summary.growths), `and ${countOf(summary.trims, "trim")}`);
  add("Failures", formatCount(summary.failures), "gave NULL", summary.failures > 0);
  add(hasEnded ? "Leaked" : "Still live", formatSize(summary.live_bytes),
    `in ${countOf(summary.live_blocks, "block")}`, hasEnded && summary.live_blocks > 0);
}

const profile = JSON.parse(byId("profile").textContent);
showHeader(profile.summary);
showSummary(profile.summary);
showTimeline(profile);
showTables(profile);
showHeapMap(profile);
byId("licence").textContent =
  profile.licence || "https://github.com/danvk/dygraphs/blob/master/LICENSE.txt";
