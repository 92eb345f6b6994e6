// The Trends view: a heatmap of topics by the periods or groups of one column.

const HEATMAP_ROW_BATCH_SIZE = 40;
const TIMELINE_LABEL_WIDTH = 130; // pixels of window width for each label
const MAX_VERTICAL_LABEL_LENGTH = 22;

/** Adds arrow-key navigation with a roving tabindex, so that `table` is a single tab stop. */
function enableGridNavigation(table) {
  const offsetsByKey = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
  table.addEventListener("keydown", (event) => {
    if (!offsetsByKey[event.key]) return;
    const cell = event.target.closest("td, th");
    const [rowOffset, columnOffset] = offsetsByKey[event.key];
    const target = table.rows[cell.parentElement.rowIndex + rowOffset]?.cells[cell.cellIndex + columnOffset]?.querySelector("a");
    event.preventDefault();
    if (!target) return;
    [event.target.tabIndex, target.tabIndex] = [-1, 0];
    target.focus();
  });
  table.querySelector("tbody a").tabIndex = 0;
  return table;
}

function renderHeatmapRow(facet, topic) {
  const [{ share }, name] = [facet.topics[topic], topicNames[topic]];
  const maxShare = findMax(share) || 1;
  const cells = share.map((value, group) => {
    if (value == null) return h("td");
    const percent = formatPercent(value, value < 0.095 ? 1 : 0);
    const title = `${name}, ${facet.labels[group]}: ${percent}`;
    const attributes = { "--fraction": value / maxShare, title, "aria-label": title, tabindex: -1 };
    const label = h("span", {}, percent);
    return h("td", {}, renderLink("a", { view: "passages", topic, [GROUP_PREFIX + facet.column]: facet.labels[group] }, attributes, label));
  });
  const topicLink = renderLink("a", { view: "topic", topic }, { tabindex: -1, dir: "auto", title: name }, name);
  return h("tr", {}, h("th", { scope: "row" }, topicLink), cells);
}

function renderHeatmapHeader(facet, isDense) {
  const maxLabels = Math.max(2, Math.min(10, Math.floor(innerWidth / TIMELINE_LABEL_WIDTH)));
  const labelStride = isDense && facet.ordered ? Math.ceil(facet.labels.length / maxLabels) : 1;
  const cells = facet.labels.map((label, group) => {
    const title = `${label}: ${formatCount(facet.documents[group], "document")}`;
    const isVisible = group % labelStride === 0 && group + labelStride <= facet.labels.length;
    const attributes = { title, "aria-label": title, tabindex: -1, dir: "auto" };
    return h("th", { scope: "col" }, renderLink("a", { view: "passages", [GROUP_PREFIX + facet.column]: label }, attributes, isVisible && label));
  });
  return h("thead", {}, h("tr", {}, h("td"), cells));
}

/** Returns the index of the group with the topic's maximum share. Periods are smoothed over a window of three. */
function findPeakGroup(facet, topic) {
  const { share } = facet.topics[topic];
  const sumNeighbors = (group) => (facet.ordered ? (share[group - 1] ?? share[group]) + (share[group + 1] ?? share[group]) : 0);
  const smoothed = share.map((value, group) => value + sumNeighbors(group));
  return smoothed.indexOf(findMax(smoothed));
}

function renderTrendsView() {
  const { by = facets[0].column } = getRouteParameters();
  const facet = facets.find(({ column }) => column === by);
  if (!facet) return renderNotFound("Column");
  const chartedTopics = topicsBySize.filter((topic) => facet.topics[topic]);
  const sortedTopics = range(Math.ceil(chartedTopics.length / HEATMAP_ROW_BATCH_SIZE)).flatMap((batchIndex) =>
    chartedTopics
      .slice(batchIndex * HEATMAP_ROW_BATCH_SIZE, (batchIndex + 1) * HEATMAP_ROW_BATCH_SIZE)
      .sort((a, b) => findPeakGroup(facet, a) - findPeakGroup(facet, b)),
  );
  const labelLength = findMax(facet.labels.map((label) => label.length));
  const [body, isDense] = [h("tbody"), facet.labels.length > 12 && (facet.ordered || labelLength <= MAX_VERTICAL_LABEL_LENGTH)];
  const moreButton = renderInBatches(body, sortedTopics, HEATMAP_ROW_BATCH_SIZE, (topic) => renderHeatmapRow(facet, topic));
  const modifiers = isDense ? (facet.ordered ? ".dense.timeline" : ".dense.vertical-labels") : "";
  const sizes = { "--group-count": facet.labels.length, "--column-width": labelLength > 10 ? "120px" : "72px" };
  const table = h(`table.heatmap${modifiers}`, sizes, renderHeatmapHeader(facet, isDense), body);
  const renderTab = ({ column }) => renderLink("a.button", { view: "trends", by: column }, { "aria-current": column === by }, column);
  const scale = h(isDense ? "p.scale.dense" : "p.scale", {}, "0%", h("span"), "the row's highest share");
  const download = renderTableDownload(`Topics by ${by}`, () => chartedTopics.flatMap((topic) => getTrendRows(facet, topic)));
  const limitNote = chartedTopics.length < topics.length ? ` These are the ${formatNumber(chartedTopics.length)} largest topics.` : "";
  const hint = `A topic's mean share of a document; each row is scaled to its own maximum. Choose a cell or a heading to read its passages.${limitNote}`;
  return [
    facets.length > 1 && h("div.chips", {}, facets.map(renderTab)),
    renderPanel(`Topics by ${facet.column}`, hint, scale, h("div.scroll", {}, enableGridNavigation(table)), moreButton, h("div.downloads", {}, download)),
  ];
}
