// The Search view, which needs the server.

const SEARCH_PAGE_SIZE = 20;
const COMPARISONS = { eq: "=", ge: ">=", le: "<=" };
const OTHER_LABEL = "(other)"; // must equal OTHER_LABEL in topicflow_evaluate
const OPERATOR_HINT = 'Operators: "a phrase", +required, -excluded, this OR that, prefix*, column:word.';

/** Returns the API's `where` for the route's parameters `where.COMPARISON.COLUMN`. */
function parseConditions(route) {
  const conditions = new Map();
  for (const [key, value] of getPrefixedParameters(route, WHERE_PREFIX)) {
    const column = key.slice(3);
    conditions.set(column, { ...conditions.get(column), [COMPARISONS[key.slice(0, 2)]]: value });
  }
  return conditions.size ? JSON.stringify(Object.fromEntries(conditions)) : null;
}

/** Renders a range for a column with periods, a list for one with groups, and otherwise an input for an exact value. */
function renderColumnFilter(column, route) {
  const facet = facets.find((candidate) => candidate.column === column);
  const getName = (comparison) => `${WHERE_PREFIX}${comparison}.${column}`;
  const renderInput = (label, comparison) => renderField(label, h("input", { name: getName(comparison), value: route[getName(comparison)] ?? "" }));
  if (!facet) return renderInput(column, "eq");
  if (facet.ordered) return [renderInput(`${column} from`, "ge"), renderInput(`${column} to`, "le")];
  const value = route[getName("eq")] ?? "";
  const labels = [...new Set([...facet.labels, value])].filter((label) => label && label !== OTHER_LABEL);
  const select = renderSelect([["", "All"], ...labels.map((label) => [label, label])], value, () => select.form.requestSubmit());
  return renderField(column, Object.assign(select, { name: getName("eq") }));
}

function renderSearchResults({ hits, total, unknown, suggestions, facets: countsByColumn }, route, offset) {
  const status = hits.length ? `${formatNumber(offset + 1)} to ${formatNumber(offset + hits.length)} of ${formatCount(total, "document")}.` : "No document matches.";
  const renderSearchLink = (selector, changes, label) => renderLink(selector, { ...route, page: null, ...changes }, { dir: "auto" }, label);
  const renderCounts = ([column, counts]) => {
    const renderCount = ({ value, count }) => renderSearchLink("a.link", { [`${WHERE_PREFIX}eq.${column}`]: value }, `${value} (${formatNumber(count)})`);
    const values = counts.filter(({ value }) => value != null).slice(0, 8);
    return values.length > 1 && h("div.metadata", {}, h("span.hint", {}, column), values.map(renderCount));
  };
  const page = offset / SEARCH_PAGE_SIZE + 1;
  return [
    h("p.hint", { role: "status" }, status, unknown.length > 0 && ` No document contains: ${unknown.join(", ")}.`),
    suggestions.length > 0 && h("p", {}, "Did you mean ", renderSearchLink("a.link", { q: suggestions[0] }, suggestions[0]), "?"),
    Object.entries(countsByColumn).map(renderCounts),
    h("ol.passages", {}, hits.map((hit) => renderPassage(hit))),
    h(
      "div.chips",
      {},
      page > 1 && renderSearchLink("a.button", { page: page - 1 }, "‹ Previous"),
      offset + SEARCH_PAGE_SIZE < total && renderSearchLink("a.button", { page: page + 1 }, "Next ›"),
    ),
  ];
}

function renderSearchView({ topic }) {
  const route = getRouteParameters();
  const offset = SEARCH_PAGE_SIZE * (parsePositiveInteger(route.page, 1) - 1);
  const queryInput = h("input", { type: "search", name: "q", value: route.q ?? "", maxlength: 1000, required: true, "data-autofocus": true });
  const topicSelect = Object.assign(renderSelect(getTopicOptions(), topic ?? "", () => form.requestSubmit()), { name: "topic" });
  const onsubmit = (event) => {
    event.preventDefault();
    navigateTo({ view: "search", ...Object.fromEntries(new FormData(form)) });
  };
  const filters = [topics.length > 0 && renderField("About", topicSelect), report.holds.columns.map((column) => renderColumnFilter(column, route))];
  const form = h(
    "form.stack",
    { onsubmit },
    h("div.filters.search", {}, renderField("Search the documents", queryInput), h("button.primary", {}, "Search"), h("p.hint", {}, OPERATOR_HINT)),
    h("div.filters", {}, filters),
  );
  const countedColumns = facets.filter(({ column, ordered }) => !ordered && report.holds.columns.includes(column)).map(({ column }) => column);
  const query = { q: route.q, topic, offset, k: SEARCH_PAGE_SIZE, syntax: "operators", where: parseConditions(route), facets: countedColumns };
  return [h("section.panel", {}, form, route.q && renderAsync(() => fetchApi("search", query), (hits) => renderSearchResults(hits, route, offset)))];
}
