// The Topics view (a card for each topic) and the detail view of one topic.

const CARD_BATCH_SIZE = 240;
const MAX_BAR_SCALE = 2; // relative to the largest in-topic count, so that one frequent word cannot shrink all other bars
let relevanceWeight = 0.6; // persists from one topic to the next
const timelineFacet = facets.find((facet) => facet.ordered);

function renderTopicCard(topic) {
  const { share } = topics[topic];
  const trend = timelineFacet?.topics[topic];
  const topWords = rankWords(topic, 1).slice(0, 10).map((word) => word.text);
  const children = [
    h("div.heading", {}, h("span.badge", {}, topic), h("h2", { dir: "auto" }, topicNames[topic]), h("b", {}, formatPercent(share))),
    renderShareMeter(topic),
    h("p", { dir: "auto" }, topWords.join(", "), " ", renderFlags(topic), renderPendingChange(topic)),
    h("div.metadata.hint", {}, formatCount(report.documentCounts[topic], "document"), topicGroups[topic] && h("span.group", { dir: "auto" }, topicGroups[topic])),
    trend && renderSparkline(trend.share),
  ];
  return h("li", {}, renderLink("a.card", { view: "topic", topic }, getTopicStyle(topic), children));
}

function renderTopicsView() {
  const [cards, footer, status] = [h("ol.cards"), h("div"), h("p.hint", { role: "status" })];
  const sparklineNote = timelineFacet
    ? ` Lines run by ${timelineFacet.column}, from ${timelineFacet.labels[0]} to ${timelineFacet.labels.at(-1)}.`
    : "";
  const hint = `Each topic's share of all words, and the documents that are mainly about it. ${formatUnassigned()}${sparklineNote}`;

  function updateCards() {
    const { find = "", order } = getRouteParameters();
    const filterText = find.trim().toLowerCase();
    const matchesText = (text) => text.toLowerCase().includes(filterText);
    const matchesTopic = (topic) => matchesText(topicNames[topic]) || topics[topic].words.map(formatWord).some(matchesText);
    const matches = (order === "number" ? range(topics.length) : topicsBySize).filter(matchesTopic);
    setChildren(footer, renderInBatches(cards, matches, CARD_BATCH_SIZE, renderTopicCard));
    setChildren(status, filterText ? `${formatCount(matches.length, "topic")} found.` : hint);
  }

  const onChange = (changes) => {
    updateRoute({ view: "topics", ...changes });
    updateCards();
  };
  const { find = "", order = "size" } = getRouteParameters();
  const filterInput = h("input", { type: "search", placeholder: "A name or word", value: find, oninput: () => onChange({ find: filterInput.value }) });
  const orderSelect = renderSelect([["size", "Size"], ["number", "Number"]], order, (value) => onChange({ order: value }));
  const filters = h("div.filters", {}, renderField("Find a topic", filterInput), renderField("Order by", orderSelect));
  updateCards();
  return [h("div.toolbar", {}, status, filters), cards, footer, h("div.downloads", {}, renderTableDownload("Topics", getTopicRows))];
}

function renderWordBars(topic, onSelectWord) {
  const topWords = rankWords(topic, relevanceWeight);
  const axisMax = Math.min(findMax(topWords.map((word) => word.total)), MAX_BAR_SCALE * findMax(topWords.map((word) => word.count)));
  return topWords.map(({ text, count, total }) => {
    const title = `${formatNumber(Math.round(count))} of its ${formatNumber(Math.round(total))} occurrences are in this topic`;
    const label = onSelectWord ? h("button", { dir: "auto", onclick: () => onSelectWord(text) }, text) : h("span", { dir: "auto" }, text);
    const bar = h(total > axisMax ? "div.bar.truncated" : "div.bar", { "--fraction": count / axisMax, "--total-fraction": total / axisMax });
    return h("li", { title }, label, bar);
  });
}

function renderWordsPanel(topic, onSelectWord) {
  const { relevance } = getRouteParameters();
  if (/^(0(\.\d)?|1)$/.test(relevance)) relevanceWeight = Number(relevance);
  const bars = h("ol.words", {}, renderWordBars(topic, onSelectWord));
  const lambdaLabel = h("span", {}, relevanceWeight.toFixed(1));
  const oninput = (event) => {
    relevanceWeight = Number(event.target.value);
    updateRoute({ relevance: relevanceWeight });
    setChildren(lambdaLabel, relevanceWeight.toFixed(1));
    setChildren(bars, renderWordBars(topic, onSelectWord));
  };
  const slider = h("input", { type: "range", min: 0, max: 1, step: 0.1, value: relevanceWeight, oninput });
  const sliderLabels = h("div.slider-labels", { "aria-hidden": true }, h("span", {}, "Distinctive"), h("span", {}, "Frequent"));
  const hint = "Colour shows a word's count in this topic; grey, its count in the corpus.";
  return renderPanel("Words", hint, renderField(["Relevance λ = ", lambdaLabel], slider), sliderLabels, bars);
}

function renderTopicHeader(topic, onShowPassages) {
  const title = h("h2", { dir: "auto" }, topicNames[topic]);
  const renameButton = canEdit && h("button", { onclick: startEditing }, "Rename");

  function startEditing() {
    const input = renderNameInput(topic, "Topic name");
    const finishEditing = () => {
      commitDraft?.();
      input.replaceWith(setChildren(title, topicNames[topic]));
      doneButton.replaceWith(renameButton);
      renameButton.focus();
    };
    const doneButton = h("button.primary", { onclick: finishEditing }, "Done");
    input.addEventListener("keydown", (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      finishEditing();
    });
    title.replaceWith(input);
    renameButton.replaceWith(doneButton);
    input.select();
    input.focus();
  }

  const rank = topicsBySize.indexOf(topic);
  const renderRankLink = (targetRank, label) =>
    topicsBySize[targetRank] != null && renderLink("a.button", { view: "topic", topic: topicsBySize[targetRank] }, {}, label);
  const navigation = h(
    "div.topic-navigation",
    {},
    h("button", { onclick: onShowPassages }, `${PASSAGES_LABEL} ↓`),
    renderRankLink(rank - 1, "‹ Larger"),
    renderRankLink(rank + 1, "Smaller ›"),
  );
  return h("div.topic-header", {}, h("span.badge", {}, topic), title, renameButton, navigation);
}

function renderTopicMetrics(topic) {
  const share = renderAttribute("Share of all words", formatPercent(topics[topic].share));
  const documents = renderAttribute("Main topic of", formatCount(report.documentCounts[topic], "document"));
  const group = topicGroups[topic] && renderAttribute("Group", topicGroups[topic]);
  return h("div.metadata", {}, share, documents, group, renderPendingChange(topic), renderFlags(topic), report.scores?.flags[topic]?.reason);
}

function renderTopicScores(topic) {
  const renderScore = ({ label, hint, values }) => h("div", {}, h("p", {}, `${label}: `, h("b", {}, formatScore(values[topic]))), h("p.hint", {}, hint));
  return report.scores && renderPanel("Quality", null, report.scores.topics.map(renderScore));
}

function renderTopicView({ topic }) {
  const { node: passagePanel, showPassages } = createPassagePanel({ hasTopicFilter: false });
  const neighbors = report.model.map.find((entry) => entry.topic === topic)?.near ?? [];
  const trendPanels = facets.map((facet) => {
    const hint = `Mean share of a document, with its ${formatPercent(facet.confidence, 0)} interval. Choose a ${facet.ordered ? "period" : "group"} for its passages.`;
    const onSelectGroup = (group) => showPassages({ [GROUP_PREFIX + facet.column]: facet.labels[group] });
    return facet.topics[topic] && renderPanel(`By ${facet.column}`, hint, renderTrendChart(facet, topic, `By ${facet.column}`, onSelectGroup));
  });
  const onSelectWord = report.holds.excerpts && ((text) => showPassages({ text }));
  const effectPanels = report.effects.map((effect) => renderEffectPanel(effect, topic));
  const wordingPanels = report.wording.map((wording) => renderWordingPanel(wording, topic, onSelectWord));
  const sidebar = [
    renderWordsPanel(topic, onSelectWord),
    neighbors.length > 0 && renderPanel("Closest topics", null, h("div.chips", {}, neighbors.map((other) => renderTopicChip(other)))),
    renderTopicScores(topic),
  ];
  const header = h("div", {}, renderTopicHeader(topic, () => showPassages({})), renderTopicMetrics(topic));
  const content = h("div.stack", {}, h("div.auto-grid", {}, trendPanels, effectPanels), wordingPanels, passagePanel);
  return [h("div.stack", getTopicStyle(topic), header, h("div.columns", {}, h("div.stack", {}, sidebar), content))];
}
