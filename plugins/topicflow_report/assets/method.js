// The Method view: quality metrics, curves, notices and the workflow.

const SCORE_ROW_BATCH_SIZE = 25;

function renderScoreTiles() {
  const renderTile = ({ label, value, hint }) =>
    h("div.tile", {}, h("span", {}, label), h("b", {}, formatScore(value)), h("small", {}, hint));
  return h("div.tiles", {}, report.scores.overall.map(renderTile));
}

function renderScoreTable() {
  const shareColumn = { label: "Share", values: topics.map(({ share }) => share), formatValue: formatPercent };
  const columns = [shareColumn, ...report.scores.topics];
  const [body, footer] = [h("tbody"), h("div")];
  const renderRow = (topic) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, renderTopicChip(topic), renderFlags(topic)),
      columns.map(({ values, formatValue = formatScore }) => h("td", {}, formatValue(values[topic]))),
    );
  const headers = columns.map(({ label }, index) => h("th", { scope: "col" }, h("button", { onclick: () => sortRows(index) }, label)));

  function sortRows(columnIndex) {
    const sign = headers[columnIndex].getAttribute("aria-sort") === "descending" ? 1 : -1;
    headers.forEach((header) => header.removeAttribute("aria-sort"));
    headers[columnIndex].setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
    const { values } = columns[columnIndex];
    const sortedTopics = [...topicsBySize].sort((a, b) => sign * (values[a] - values[b]));
    setChildren(footer, renderInBatches(body, sortedTopics, SCORE_ROW_BATCH_SIZE, renderRow));
  }

  sortRows(0);
  const table = h("table.scores", {}, h("thead", {}, h("tr", {}, h("th", { scope: "col" }, "Topic"), headers)), body);
  const getRows = () => topicNames.map((name, topic) => ({ topic, name, ...Object.fromEntries(columns.map(({ label, values }) => [label, values[topic]])) }));
  const sampleNote = report.scoredRows ? ` Coherence is measured on a sample of ${formatCount(report.scoredRows, "passage")}.` : "";
  const download = h("div.downloads", {}, renderTableDownload("Scores by topic", getRows));
  return renderPanel("Scores by topic", `Higher is better. Select a column header to sort.${sampleNote}`, renderScrollRegion("Scores", table), footer, download);
}

function renderWorkflowStep({ name, use, inputs, options }) {
  const formatOption = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const definedOptions = Object.entries(options).filter(([, value]) => value != null);
  const inputSteps = Object.values(inputs);
  const inputsLabel = inputSteps.length > 0 && h("span.hint", {}, `from ${inputSteps.join(", ")}`);
  return h(
    "li",
    {},
    h("div.metadata", {}, h("strong", {}, name), h("code", {}, use ?? "given"), inputsLabel),
    h("div.metadata", {}, definedOptions.map(([key, value]) => renderAttribute(key, formatOption(value)))),
  );
}

function renderMethodView() {
  const noteItems = Object.entries(report.notes ?? {}).flatMap(([step, notes]) =>
    notes.map((note) => h("li", {}, h("code", {}, step), h("span", { dir: "auto" }, note))),
  );
  const curvePanels = (report.curves ?? []).map((curve) => renderPanel(curve.label, curve.hint, renderCurveChart(curve)));
  const provenancePanels = [
    noteItems.length > 0 && renderPanel("Preprocessing and training notices", null, h("ul.notes", {}, noteItems)),
    renderPanel("Workflow", `Made with topicflow ${report.version}.`, h("ol.workflow", {}, report.workflow.map(renderWorkflowStep))),
  ];
  return [
    report.scores && renderScoreTiles(),
    h("div.auto-grid", {}, h("div.stack", {}, curvePanels, report.scores && renderScoreTable()), h("div.stack", {}, provenancePanels)),
  ];
}
