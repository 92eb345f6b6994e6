// The Tree view, and a topic's wording and effects.

const MAX_TREE_DEPTH = 3;
const MAX_BRANCH_COUNT = 6;

/** Returns the nodes that remain when the highest joins under `node` are cut. Nodes below `topics.length` are topics. */
function findBranches(node, maxCount) {
  const branches = [node];
  while (branches.length < maxCount && Math.max(...branches) >= topics.length) {
    const highest = Math.max(...branches);
    branches.splice(branches.indexOf(highest), 1, ...report.hierarchy.children[highest - topics.length]);
  }
  return branches.sort((a, b) => report.hierarchy.shares[b] - report.hierarchy.shares[a]);
}

function renderTreeNode(node, depth) {
  const { names, shares } = report.hierarchy;
  if (node < topics.length) return h("li", {}, renderTopicChip(node, shares[node]));
  const branches = findBranches(node, depth < MAX_TREE_DEPTH ? MAX_BRANCH_COUNT / 2 : Infinity);
  const summary = h("summary", { dir: "auto" }, names[node - topics.length], " ", h("b", {}, formatPercent(shares[node], 0)));
  return h("li", {}, h("details", { open: true }, summary, h("ul.tree", {}, branches.map((branch) => renderTreeNode(branch, depth + 1)))));
}

function getHierarchyRows() {
  const { children, names, shares } = report.hierarchy;
  const parents = new Map(children.flatMap((pair, index) => pair.map((child) => [child, topics.length + index])));
  return [...topicNames, ...names].map((name, node) => ({ node, parent: parents.get(node), name, share: shares[node] }));
}

function renderGroupsPanel() {
  const groups = [...Map.groupBy(topicsBySize, (topic) => topicGroups[topic])].filter(([name]) => name);
  const renderGroup = ([name, members]) => {
    const sumOver = (getValue) => members.reduce((sum, topic) => sum + getValue(topic), 0);
    const totals = `${formatPercent(sumOver((topic) => topics[topic].share))}, ${formatCount(sumOver((topic) => report.documentCounts[topic]), "document")}`;
    return [h("p", { dir: "auto" }, h("strong", {}, name), ` · ${totals}`), h("div.chips", {}, members.map((topic) => renderTopicChip(topic)))];
  };
  return groups.length > 0 && renderPanel("Your groups", null, groups.map(renderGroup));
}

function renderTreeView() {
  const branches = findBranches(2 * topics.length - 2, MAX_BRANCH_COUNT).map((node) => renderTreeNode(node, 1));
  const hint = "Topics that share words and documents are in the same branch. A percentage is a share of all words.";
  const download = h("div.downloads", {}, renderTableDownload("Topic tree", getHierarchyRows));
  return [renderGroupsPanel(), renderPanel("Topic tree", hint, h("ul.forest", {}, branches), download)];
}

function renderWordingPanel({ column, labels, words: wordsByTopic }, topic, onSelectWord) {
  const rows = labels.map((group, index) => ({ group, words: wordsByTopic[topic][index].map((word) => word.replaceAll("_", " ")) }));
  if (rows.every((row) => !row.words.length)) return null;
  const renderWord = (word) => (onSelectWord ? h("button.term", { onclick: () => onSelectWord(word) }, word) : h("span.term", {}, word));
  const renderRow = (row) => h("tr", {}, h("th", { scope: "row" }, row.group), h("td", { dir: "auto" }, row.words.length ? row.words.map(renderWord) : "–"));
  const label = `Wording by ${column}`;
  const download = renderTableDownload(`${label}, topic ${topic}`, () => rows.map((row) => ({ ...row, words: row.words.join(", ") })));
  const hint = "The words that this topic uses more there than elsewhere.";
  return renderPanel(label, hint, h("table.wording", {}, h("tbody", {}, rows.map(renderRow))), h("div.downloads", {}, download));
}

function renderContrasts({ value, reference, estimate, low, high, q_value: qValues }, confidence, topic) {
  const formatPoints = (difference) => (difference == null ? "–" : `${difference > 0 ? "+" : ""}${(100 * difference).toFixed(1)}`);
  const items = value.map((label, item) => {
    const qValue = qValues?.[topic][item];
    const verdict = qValue != null && qValue < 1 - confidence ? "a clear difference" : "could be chance";
    const interval = `${formatPoints(low[topic][item])} to ${formatPoints(high[topic][item])}`;
    return h("li", { dir: "auto" }, `${label} against ${reference[item]}: `, h("b", {}, `${formatPoints(estimate[topic][item])} points`), ` (${interval}); ${verdict}.`);
  });
  return items.length > 0 && h("details", { open: items.length <= 4 || null }, h("summary", {}, "Differences"), h("ul.contrasts", {}, items));
}

function renderEffectPanel({ variable, given, confidence, coverage, positions, predictions, contrasts }, topic) {
  const series = { share: predictions.estimate[topic], low: predictions.low[topic], high: predictions.high[topic] };
  const facet = { column: variable, labels: predictions.value, ordered: positions[0] != null, gaps: [], topics: { [topic]: series } };
  const title = `Effect of ${variable}${given && `, given ${given}`}`;
  const hint = `The predicted share if every document had that value and its other variables stayed as they are. The ${formatPercent(confidence, 0)} intervals cover ${coverage}.`;
  return renderPanel(title, hint, renderTrendChart(facet, topic, title), renderContrasts(contrasts, confidence, topic));
}
