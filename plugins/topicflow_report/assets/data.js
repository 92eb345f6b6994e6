// Access to the embedded report data. A facet is a charted metadata column.

const report = JSON.parse(document.getElementById("data").textContent);
const { facets = [] } = report;
const { topics = [], words = [], wordCounts = [] } = report.model ?? {};
const topicsBySize = range(topics.length).sort((a, b) => topics[b].share - topics[a].share);

const formatWord = (wordIndex) => String(words[wordIndex]).replaceAll("_", " ");

// Hues advance by the golden angle in rank order. They nearly repeat after 8 ranks, so the lightness changes then.
const oklchByTopic = new Map(
  topicsBySize.map((topic, rank) => [topic, `${[0.63, 0.75, 0.52][(rank >> 3) % 3]} 0.15 ${(255 + rank * 137.508) % 360}`]),
);
const getTopicColor = (topic, opacity = 1) => `oklch(${oklchByTopic.get(topic)} / ${opacity})`;
const getTopicStyle = (topic) => ({ "--topic": getTopicColor(topic) });

/** Returns a topic's top words by relevance, log p(word | topic) - (1 - lambda) log p(word), as in LDAvis. */
function rankWords(topic, lambda) {
  const { words: wordIndices, counts } = topics[topic];
  const computeRelevance = ({ count, total }) => Math.log(count) - (1 - lambda) * Math.log(total);
  return wordIndices
    .map((wordIndex, index) => ({ wordIndex, text: formatWord(wordIndex), count: counts[index], total: wordCounts[wordIndex] }))
    .sort((a, b) => computeRelevance(b) - computeRelevance(a) || b.count - a.count)
    .slice(0, report.model.wordsShown);
}

const formatTopicLabel = (topic) => `${topic}: ${topicNames[topic]}`;
const getTopicOptions = () => [["", "All topics"], ...topicNames.map((_, topic) => [topic, formatTopicLabel(topic)])];

function renderFlags(topic) {
  const { flags = [], reason } = report.scores?.flags[topic] ?? {};
  return flags.map((flag) => h("span.flag", { title: reason }, flag));
}

function renderTopicChip(topic, share) {
  const children = [h("span.name", { dir: "auto" }, topicNames[topic]), share != null && h("b", {}, formatPercent(share, 0))];
  return renderLink("a.chip", { view: "topic", topic }, { ...getTopicStyle(topic), title: `Topic ${topic}` }, children);
}

const formatUnassigned = () =>
  report.unassigned === 0 ? "Every document has a main topic." : `${formatCount(report.unassigned, "document")} ${report.unassigned === 1 ? "has" : "have"} no clear topic.`;
const renderShareMeter = (topic) => h("div.meter", { "--fraction": topics[topic].share / topics[topicsBySize[0]].share });

const getTopicRows = () =>
  topics.map(({ share }, topic) => ({
    topic,
    name: topicNames[topic],
    share,
    documents: report.documentCounts[topic],
    group: topicGroups[topic],
    words: rankWords(topic, 1).slice(0, 10).map((word) => word.text).join(", "),
  }));

function getTrendRows(facet, topic) {
  const { share, low, high } = facet.topics[topic];
  const common = { topic, name: topicNames[topic], by: facet.column };
  return facet.labels.map((group, index) => ({ ...common, group, documents: facet.documents?.[index], share: share[index], low: low[index], high: high[index] }));
}
