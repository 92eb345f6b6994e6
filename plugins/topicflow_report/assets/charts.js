// Chart.js charts and SVG sparklines.

const LABEL_LINE_LENGTH = 22; // code points

const getThemeColor = (property) => getComputedStyle(document.documentElement).getPropertyValue(property).trim();

function applyChartTheme() {
  Object.assign(Chart.defaults, { animation: false, color: getThemeColor("--muted"), borderColor: getThemeColor("--border") });
  Object.assign(Chart.defaults.font, { family: getComputedStyle(document.body).fontFamily, size: 12 });
  Object.assign(Chart.defaults.plugins.tooltip, { padding: 10, boxPadding: 4 });
  Chart.defaults.maintainAspectRatio = false;
  Chart.defaults.plugins.legend.display = false;
}

/** Renders a chart in `container`, with its downloads. `onSelect` receives the index of the clicked point. */
function renderChart(container, label, config, { onSelect = null, getRows = null } = {}) {
  const canvas = h("canvas", { role: "img", "aria-label": label });
  config.options.devicePixelRatio = Math.max(2, devicePixelRatio); // for sharp downloads
  if (onSelect) {
    config.options.onClick = (_, [point]) => point && onSelect(point.index);
    config.options.onHover = (_, points) => (canvas.style.cursor = points.length ? "pointer" : "");
  }
  queueMicrotask(() => canvas.isConnected && new Chart(canvas, config));
  const downloads = h("div.downloads", {}, renderChartDownload(label, canvas), getRows && renderTableDownload(label, getRows));
  const content = setChildren(container, canvas);
  return h("div.figure", {}, container.matches(".map") ? renderScrollRegion(label, content) : content, downloads);
}

function destroyDetachedCharts() {
  for (const chart of Object.values(Chart.instances)) if (!chart.canvas.isConnected) chart.destroy();
}

const buildColorOptions = (strokeColor, fillColor = strokeColor) => ({
  borderColor: strokeColor,
  hoverBorderColor: strokeColor,
  backgroundColor: fillColor,
  hoverBackgroundColor: strokeColor,
});
const formatPercentTick = (share) => `${Number((share * 100).toPrecision(3))}%`;
const buildPercentAxis = () => ({ beginAtZero: true, ticks: { maxTicksLimit: 6, callback: formatPercentTick } });

/** Renders a topic's share in each period or group, with its confidence interval. */
function renderTrendChart(facet, topic, title, onSelectGroup) {
  const { share, low, high } = facet.topics[topic];
  const formatInterval = (group) => (low[group] == null ? "" : ` (${formatPercent(low[group])} to ${formatPercent(high[group])})`);
  const tooltip = {
    displayColors: false,
    filter: (item) => item.datasetIndex === 0,
    callbacks: {
      label: ({ dataIndex: group }) => [
        formatPercent(share[group]) + formatInterval(group),
        ...(facet.documents ? [formatCount(facet.documents[group], "document")] : []),
      ],
      title: ([item]) => item && wrapText(facet.labels[item.dataIndex], 2 * LABEL_LINE_LENGTH),
    },
  };
  const config = (facet.ordered ? buildLineConfig : buildBarConfig)(facet, topic);
  Object.assign(config.options, { plugins: { tooltip } });
  const lineCount = findMax(facet.labels.map((label) => wrapText(label, LABEL_LINE_LENGTH).length));
  const container = h("div.chart", { "--height": facet.ordered ? null : `${40 + (9 + 15 * lineCount) * facet.labels.length}px` });
  return renderChart(container, `${title}, topic ${topic}`, config, { onSelect: onSelectGroup, getRows: () => getTrendRows(facet, topic) });
}

function buildLineConfig(facet, topic) {
  const { share, low, high } = facet.topics[topic];
  const segment = { borderDash: ({ p0DataIndex }) => (facet.gaps.includes(p0DataIndex) ? [4, 4] : undefined) };
  const boundStyle = { pointRadius: 0, pointHoverRadius: 0, borderWidth: 0, ...buildColorOptions(getTopicColor(topic, 0.16)) };
  const datasets = [
    { data: share, segment, borderWidth: 2, pointRadius: 2, ...buildColorOptions(getTopicColor(topic)) },
    { data: low, ...boundStyle },
    { data: high, fill: "-1", ...boundStyle },
  ];
  const x = { grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 24 } };
  const options = { interaction: { mode: "index", intersect: false }, scales: { x, y: buildPercentAxis() } };
  return { type: "line", data: { labels: facet.labels, datasets }, options };
}

function buildBarConfig(facet, topic) {
  const { share, low, high } = facet.topics[topic];
  const errorBars = low.map((lowerBound, group) => (lowerBound == null ? null : [lowerBound, high[group]]));
  const barColors = buildColorOptions(getTopicColor(topic), getTopicColor(topic, 0.7));
  const datasets = [
    { data: share, grouped: false, order: 1, borderRadius: 3, ...barColors },
    { data: errorBars, grouped: false, barThickness: 2, ...buildColorOptions(getThemeColor("--text")) },
  ];
  const y = { grid: { display: false }, ticks: { autoSkip: false, callback: (group) => wrapText(facet.labels[group], LABEL_LINE_LENGTH) } };
  const interaction = { mode: "index", axis: "y", intersect: false };
  const options = { indexAxis: "y", interaction, scales: { x: buildPercentAxis(), y } };
  return { type: "bar", data: { labels: facet.labels, datasets }, options };
}

/** Renders a metric by sweep or topic count. The point at x = `marked` is highlighted. */
function renderCurveChart({ label, across: xLabel, x, y, marked }) {
  const pointRadius = x.map((value) => (value === marked ? 7 : x.length < 25 ? 3 : 0));
  const data = x.map((value, index) => ({ x: value, y: y[index] }));
  const scales = {
    x: { type: "linear", title: { display: true, text: xLabel }, ticks: { precision: 0, maxTicksLimit: 8 } },
    y: { ticks: { maxTicksLimit: 6 } },
  };
  const getRows = () => data.map((point) => ({ [xLabel]: point.x, [label]: point.y }));
  const datasets = [{ data, label, borderWidth: 2, pointRadius, ...buildColorOptions(getThemeColor("--accent")) }];
  const options = { interaction: { mode: "index", intersect: false }, scales };
  return renderChart(h("div.chart"), label, { type: "line", data: { datasets }, options }, { getRows });
}

function createSvgElement(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function renderSparkline(values) {
  const [maxX, maxValue] = [values.length - 1, findMax(values) || 1];
  const points = values.flatMap((value, x) => (value == null ? [] : [`${x},${(21 - (20 * value) / maxValue).toFixed(1)}`]));
  return setChildren(
    createSvgElement("svg", { class: "sparkline", viewBox: `0 0 ${maxX} 22`, preserveAspectRatio: "none", "aria-hidden": true }),
    createSvgElement("polygon", { points: ["0,22", ...points, `${maxX},22`].join(" ") }),
    createSvgElement("polyline", { points: points.join(" ") }),
  );
}
