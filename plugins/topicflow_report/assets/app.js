// The entry point: page header, navigation and view dispatch.

const hasModel = topics.length > 0;
const VIEWS = new Map(
  Object.entries({
    topics: { tabLabel: "Topics", render: renderTopicsView, isAvailable: hasModel },
    topic: { parentView: "topics", render: renderTopicView, isAvailable: hasModel },
    map: { tabLabel: "Map", render: renderMapView, isAvailable: topics.length > 1 },
    tree: { tabLabel: "Tree", render: renderTreeView, isAvailable: report.hierarchy },
    trends: { tabLabel: "Trends", render: renderTrendsView, isAvailable: facets.length > 0 },
    passages: { tabLabel: PASSAGES_LABEL, render: renderPassagesView, isAvailable: hasModel },
    search: { tabLabel: "Search", render: renderSearchView, isAvailable: report.served?.search },
    infer: { tabLabel: "New text", render: renderInferView, isAvailable: report.served?.infer },
    edit: { tabLabel: "Edit", render: renderEditView, isAvailable: canEdit },
    summary: { tabLabel: "Summary", render: renderSummaryView, isAvailable: hasModel },
    method: { tabLabel: "Method", render: renderMethodView, isAvailable: true },
    document: { render: renderDocumentView, isAvailable: report.served },
  }).filter(([, view]) => view.isAvailable),
);

/** Parses the route's view, topic and groups. `missing` names the first of them that the result does not have. */
function parseRoute() {
  const parameters = getRouteParameters();
  const { view = VIEWS.keys().next().value } = parameters;
  const topic = /^\d+$/.test(parameters.topic) && Number(parameters.topic) < topics.length ? Number(parameters.topic) : null;
  const groups = getPrefixedParameters(parameters, GROUP_PREFIX);
  const hasGroup = ([column, label]) => facets.some((facet) => facet.column === column && facet.labels.includes(label));
  const isMissing = {
    Page: !VIEWS.has(view),
    Topic: topic == null && (view === "topic" || parameters.topic != null),
    Group: !groups.every(hasGroup) || "group" in parameters,
  };
  const missing = Object.keys(isMissing).find((noun) => isMissing[noun]);
  return { view, topic, groups: Object.assign(Object.create(null), Object.fromEntries(groups)), missing };
}

/** Returns the sentences that state which document data the page discloses. */
function formatDisclosure() {
  const { excerpts, ids, columns, mask } = report.holds;
  const charted = [...facets, ...(report.wording ?? []), ...(report.effects ?? [])].map(({ column, variable }) => column ?? variable);
  const visibleColumns = [...new Set([...columns, ...charted])];
  const items = [];
  if (excerpts) items.push(report.served ? "the documents" : "excerpts of the documents");
  if (ids) items.push(excerpts ? "their ids" : "the documents' ids");
  if (visibleColumns.length) items.push(`the column${visibleColumns.length > 1 ? "s" : ""} ${visibleColumns.join(", ")}`);
  const prefix = report.served ? "This server shows" : "This file contains";
  return [
    items.length > 0 && `${prefix} ${new Intl.ListFormat("en").format(items)}. `,
    !excerpts && `${prefix} no text of the documents${ids ? "" : ", and no ids"}.`,
    excerpts && `E-mail addresses and phone numbers are ${mask ? "masked" : "not masked"}.`,
  ];
}

function renderHeader() {
  const counts = [formatCount(report.documents, "document")];
  if (hasModel) counts.push(formatCount(topics.length, "topic"), `${formatNumber(report.model.vocabulary)} distinct words`);
  return [h("h1", { dir: "auto" }, report.title), h("p", {}, counts.join(" · ")), h("p.disclosure", {}, formatDisclosure())];
}

function renderCurrentView({ shouldFocus = false, keepScroll = false } = {}) {
  commitDraft?.();
  const [route, main] = [parseRoute(), document.querySelector("main")];
  const { render, parentView: activeTab = route.view } = VIEWS.get(route.view) ?? {};
  const renderTab = ([view, { tabLabel = null }]) =>
    tabLabel && renderLink("a", { view }, { "aria-current": view === activeTab ? "page" : null }, tabLabel);
  if (keepScroll) saveHistoryState({ scrollOffset: scrollY });
  if (report.served) checkResultVersion();
  setChildren(document.querySelector("nav"), [...VIEWS].map(renderTab));
  setChildren(main, route.missing ? renderNotFound(route.missing) : render(route));
  destroyDetachedCharts();
  if (shouldFocus) /** @type {HTMLElement} */ (main.querySelector("[data-autofocus]") ?? main).focus({ preventScroll: true });
  restoreScroll();
}

document.title = report.title;
setChildren(document.getElementById("about"), renderHeader());
applyChartTheme();
initializeRouting();
if (report.served) storeToken();
if (canEdit) initializeEdits();
renderCurrentView();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  applyChartTheme();
  renderCurrentView({ keepScroll: true });
});
