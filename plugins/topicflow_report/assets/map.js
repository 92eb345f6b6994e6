// The Map view: the topic map, and the top words of the selected topic.

const MAP_ASPECT_RATIO = 0.7; // must equal ASPECT_RATIO in topic_map.py
const DENSE_MAP_THRESHOLD = 60; // circles
const MIN_CIRCLE_RADIUS = 8; // pixels
const MIN_CIRCLE_SPACING = 62; // pixels of map width for each circle in a row; a narrower window scrolls

/** Returns the candidate layouts of `name` as arrays of lines, with one term per line, longest layout first. */
function getLabelLayouts(name, radius, lineHeight) {
  const terms = name.split(/[,，] ?/);
  const lines = (terms.length > 1 ? terms : wrapText(name, 16)).map((line) => truncateText(line, 16));
  const maxLines = Math.min(3, lines.length, Math.max(1, Math.floor((2.2 * radius) / lineHeight)));
  return range(maxLines).map((omittedCount) => lines.slice(0, maxLines - omittedCount));
}

const boxesOverlap = (a, b) => Math.abs(a.x - b.x) < a.halfWidth + b.halfWidth && Math.abs(a.y - b.y) < a.halfHeight + b.halfHeight;

/** Creates a Chart.js plugin that labels the circles, largest first, with a topic's number where its name would overlap. */
const createLabelPlugin = (entries) => ({
  id: "labels",
  afterDatasetsDraw(chart) {
    const { ctx: context, width } = chart;
    const fontSize = width < 500 ? 10 : entries.length > DENSE_MAP_THRESHOLD ? 11 : 12;
    const [lineHeight, drawnBoxes] = [fontSize + 2, []];
    const measureLabel = (lines, { x, y }) => {
      const halfWidth = findMax(lines.map((line) => context.measureText(line).width)) / 2 + 2;
      return { lines, halfWidth, halfHeight: (lines.length * lineHeight) / 2, x: Math.min(Math.max(x, halfWidth), width - halfWidth), y };
    };
    context.save();
    Object.assign(context, { font: `${fontSize}px ${Chart.defaults.font.family}`, fillStyle: getThemeColor("--text") });
    Object.assign(context, { textAlign: "center", textBaseline: "top" });
    chart.getDatasetMeta(0).data.forEach((point, index) => {
      const { topic, circle } = entries[index];
      const layouts = getLabelLayouts(topicNames[topic], circle[2] * width, lineHeight);
      const box = [...layouts.slice(width < 500 ? -1 : 0), [String(topic)]]
        .map((lines) => measureLabel(lines, point))
        .find((candidate) => !drawnBoxes.some((other) => boxesOverlap(candidate, other)));
      if (!box) return;
      box.lines.forEach((line, row) => context.fillText(line, box.x, box.y - box.halfHeight + row * lineHeight + 1));
      drawnBoxes.push(box);
    });
    context.restore();
  },
});

function renderMapChart(entries, isSelected, onSelectTopic) {
  const getTopic = ({ dataIndex }) => entries[dataIndex ?? 0].topic;
  const getRadius = ({ chart, dataIndex }) => Math.max(MIN_CIRCLE_RADIUS, entries[dataIndex ?? 0].circle[2] * chart.width);
  const dataset = {
    data: entries.map(({ circle: [x, y] }) => ({ x, y })),
    pointRadius: getRadius,
    pointHitRadius: 4,
    pointHoverRadius: (point) => getRadius(point) + 1,
    backgroundColor: (point) => getTopicColor(getTopic(point), isSelected(getTopic(point)) ? 0.55 : 0.28),
    hoverBackgroundColor: (point) => getTopicColor(getTopic(point), 0.6),
    borderColor: (point) => (isSelected(getTopic(point)) ? getThemeColor("--text") : getTopicColor(getTopic(point))),
    hoverBorderColor: getThemeColor("--text"),
    borderWidth: (point) => (isSelected(getTopic(point)) ? 2.5 : 1),
  };
  const formatTooltip = (point) => `${formatTopicLabel(getTopic(point))} (${formatPercent(topics[getTopic(point)].share)})`;
  const options = {
    layout: { autoPadding: false },
    scales: { x: { display: false, min: 0, max: 1 }, y: { display: false, min: 0, max: MAP_ASPECT_RATIO } },
    plugins: { tooltip: { displayColors: false, callbacks: { label: formatTooltip } } },
  };
  const config = { type: "scatter", data: { datasets: [dataset] }, options, plugins: [createLabelPlugin(entries)] };
  const selector = entries.length > DENSE_MAP_THRESHOLD ? "div.map.full-width" : "div.map";
  const container = h(selector, { "--min-width": `${Math.round(MIN_CIRCLE_SPACING * Math.sqrt(entries.length))}px` });
  return renderChart(container, "Topic map", config, { onSelect: (index) => onSelectTopic(entries[index].topic) });
}

function renderMapView(route) {
  const entries = report.model.map;
  const details = h("div.stack");
  const options = entries.map(({ topic }) => [topic, formatTopicLabel(topic)]);
  const topicSelect = renderSelect(options, "", (topic) => onSelectTopic(Number(topic)));
  const map = renderMapChart(entries, (topic) => String(topic) === topicSelect.value, onSelectTopic);

  function onSelectTopic(topic) {
    updateRoute({ topic }, true);
    selectTopic(topic);
  }

  function selectTopic(topic) {
    topicSelect.value = topic;
    details.style.setProperty("--topic", getTopicColor(topic));
    const link = renderLink("a.button.primary", { view: "topic", topic }, {}, "Open this topic and its passages");
    setChildren(details, link, renderWordsPanel(topic));
    Chart.getChart(map.querySelector("canvas"))?.update();
  }

  selectTopic(entries.some(({ topic }) => topic === route.topic) ? route.topic : entries[0].topic);
  const limitNote = entries.length < topics.length ? ` These are the ${entries.length} largest.` : "";
  const hint = `Nearby topics have similar words, and a circle's area shows its topic's share. Long distances are not meaningful. A wide map scrolls sideways.${limitNote}`;
  const sidebar = h("div.stack", {}, renderField("Topic", topicSelect), details);
  return [h("div.columns.wide-first", {}, renderPanel("Topic map", hint, map), sidebar)];
}
