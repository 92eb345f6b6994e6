// Downloads of charts as PNG files and of tables as CSV files.

function downloadFile(fileName, blob) {
  h("a", { href: URL.createObjectURL(blob), download: fileName }).click();
}

const formatFileName = (label, suffix) => `${label.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "_")}.${suffix}`;

/** Returns a CSV field. Text that a spreadsheet would evaluate as a formula gets a leading apostrophe. */
function encodeCsvField(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${value.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`;
}

/** Renders a button that downloads the objects that `getRows` returns, whose keys are the column names. */
function renderTableDownload(label, getRows) {
  const onclick = () => {
    const rows = getRows();
    const lines = [Object.keys(rows[0] ?? {}), ...rows.map(Object.values)].map((row) => `${row.map(encodeCsvField).join(",")}\r\n`);
    downloadFile(formatFileName(label, "csv"), new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  };
  return h("button.download", { onclick, "aria-label": `Download CSV: ${label}` }, "Download CSV");
}

function renderChartDownload(label, canvas) {
  const onclick = () => {
    const copy = h("canvas", { width: canvas.width, height: canvas.height });
    const context = Object.assign(copy.getContext("2d"), { fillStyle: getThemeColor("--surface") });
    context.fillRect(0, 0, canvas.width, canvas.height);
    context.drawImage(canvas, 0, 0);
    copy.toBlob((blob) => downloadFile(formatFileName(label, "png"), blob));
  };
  return h("button.download", { onclick, "aria-label": `Download PNG: ${label}` }, "Download PNG");
}
