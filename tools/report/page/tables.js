// The totals by site, by kernel and by size, in one table that sorts.

const rowsAtFirst = 10;

// `tip` has in full what the line may have shortened.
function nameLine(className, tip, ...children) {
  const line = element("div", `name ${className}`, ...children);
  line.title = tip;
  return line;
}

function kernelLine(className, row) {
  if (!row.kernel) return nameLine("faint", "", "no kernel");
  return nameLine(className, row.kernel, swatch(kernelColour(row.kernel)), row.short_kernel);
}

function siteLines(row) {
  const line = row.line ? `:${row.line}` : "";
  const place = row.file
    ? nameLine("code", row.file + line, element("b", "", row.short_file + line))
    : nameLine("faint", "Compile with -lineinfo to see files and lines.", "unknown line");
  if (row.function) {
    place.append(element("span", "code", ` in ${row.short_function}`));
    place.title += `\n${row.function}`;
  }
  return row.kernel ? [place, kernelLine("code faint", row)] : [place];
}

function sizeLabel(mostBytes) {
  if (mostBytes === 0) return "beyond any heap";
  if (mostBytes === 1) return "up to 1 B";
  return `over ${formatSize(mostBytes / 2)}, up to ${formatSize(mostBytes)}`;
}

// `rank` gives what the first column sorts by.
function tableViews({ sites, kernels, sizes }) {
  const siteRank = (row) => `${row.file}\0${String(row.line).padStart(20)}\0${row.kernel}`;
  return [
    { name: "Site", rows: sites, show: siteLines, rank: siteRank },
    {
      name: "Kernel",
      rows: kernels,
      show: (row) => [kernelLine("code", row)],
      rank: (row) => row.kernel,
    },
    {
      name: "Size",
      rows: sizes,
      show: (row) => [sizeLabel(row.most_bytes)],
      rank: (row) => row.most_bytes || Infinity,
      startsByRank: true,
    },
  ];
}

function figureColumns(hasEnded) {
  const live = hasEnded ? "Leaked" : "Live";
  return [
    { name: "At peak", key: "peak_bytes", format: formatSize, tip: "Live at the heap's peak" },
    { name: "Allocated", key: "bytes", format: formatSize },
    { name: "Calls", key: "calls", format: formatCount },
    { name: "Short-lived", key: "short_lived_blocks", format: formatCount, tip: "Freed in 1 ms" },
    { name: live, key: "live_bytes", format: formatSize, isBad: hasEnded },
    { name: `${live} blocks`, key: "live_blocks", format: formatCount, isBad: hasEnded },
    { name: "Failures", key: "failures", format: formatCount, isBad: true },
  ];
}

// The column that sorts the table has bars, of which the longest stands for `most`.
function figureCell(value, column, most) {
  if (value === 0) return element("td", "zero", "–");
  const cell = element("td", column.isBad ? "bad" : "", column.format(value));
  cell.title = formatCount(value);
  if (most > 0) {
    cell.appendChild(element("div", "bar")).style.width = `${Math.max((64 * value) / most, 1)}px`;
  }
  return cell;
}

function button(label, onClick) {
  const made = element("button", "", label);
  made.addEventListener("click", onClick);
  return made;
}

// A view's `order` is a column's key, or null for the first column. Its `direction` is 1 or -1.
function drawRows(view, columns) {
  const rank = view.order ? (row) => row[view.order] : view.rank;
  const compare = (a, b) => (rank(a) > rank(b)) - (rank(a) < rank(b));
  const rows = [...view.rows].sort((a, b) => view.direction * compare(a, b) || b.bytes - a.bytes);
  const most = view.order ? rows.reduce((found, row) => Math.max(found, rank(row)), 0) : 0;
  const shown = view.showsAll ? rows : rows.slice(0, rowsAtFirst);
  const body = document.querySelector("tbody");
  body.replaceChildren();
  for (const row of shown) {
    const cells = columns.map((column) =>
      figureCell(row[column.key], column, column.key === view.order ? most : 0));
    body.append(element("tr", "", element("td", "", ...view.show(row)), ...cells));
  }
  byId("more").hidden = shown.length === rows.length;
  byId("more").textContent = `Show all ${formatCount(rows.length)}`;
}

function showTables(profile) {
  if (profile.sites.length === 0) return showEmpty("tables");
  const columns = figureColumns(profile.summary.state === "ended");
  const views = tableViews(profile).map((view) => view.startsByRank
    ? { ...view, order: null, direction: 1, showsAll: true }
    : { ...view, order: "peak_bytes", direction: -1, showsAll: false });
  let view = views[0];

  const headings = [{ name: "", key: null }, ...columns];
  const headers = headings.map(({ name, key, tip = "" }) => {
    const header = element("th", "", button(name, () => {
      view.direction = view.order === key ? -view.direction : key ? -1 : 1;
      view.order = key;
      draw();
    }));
    header.title = tip;
    return header;
  });
  const tabs = views.map((each) => button(`By ${each.name.toLowerCase()}`, () => {
    view = each;
    draw();
  }));

  function draw() {
    tabs.forEach((tab, at) => tab.setAttribute("aria-pressed", views[at] === view));
    headers[0].firstChild.textContent = view.name;
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[headings.findIndex(({ key }) => key === view.order)]
      .setAttribute("aria-sort", view.direction > 0 ? "ascending" : "descending");
    drawRows(view, columns);
  }

  byId("tabs").append(...tabs);
  document.querySelector("thead").append(element("tr", "", ...headers));
  byId("more").addEventListener("click", () => {
    view.showsAll = true;
    draw();
  });
  draw();
}
