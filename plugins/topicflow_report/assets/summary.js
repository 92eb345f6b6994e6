// The Summary view: the largest topics with their document counts and a quote each, on one printed page.

const QUOTED_TOPIC_COUNT = 10;
const LISTED_TOPIC_COUNT = 20; // after the quoted ones
const MAX_QUOTE_LENGTH = 210; // code points

/** Returns the passage's text from the start of the sentence that has the most words of `topic` in a quote's length. */
function extractQuote({ text, words: spans }, topic) {
  const topicOffsets = spans.filter((_, index) => index % 3 === 0 && spans[index + 2] === topic);
  const sentenceStarts = [...new Intl.Segmenter("en", { granularity: "sentence" }).segment(text)].map(({ index }) => toCodePointOffset(text, index));
  const counts = sentenceStarts.map((start) => topicOffsets.filter((offset) => offset >= start && offset < start + MAX_QUOTE_LENGTH).length);
  const quote = [...text].slice(sentenceStarts[counts.indexOf(findMax(counts))]).join("").replace(/\s+/g, " ");
  return truncateText(quote, MAX_QUOTE_LENGTH).replace(/ \S{0,20}…$/, " …").replace(/^(?=\p{Ll})/u, "… ");
}

function renderQuote(topic) {
  return renderAsync(
    () => findPassages({ topic, groups: {}, text: "" }, 0, 1),
    ({ passages: [passage] }) =>
      passage && h("p.quote", { dir: "auto" }, h("q", {}, extractQuote(passage, topic)), " ", h("span.hint", {}, truncateText(formatDocumentTitle(passage), 40))),
  );
}

function renderSummaryView() {
  const renderRow = (topic) =>
    h(
      "tr",
      getTopicStyle(topic),
      h(
        "th",
        { scope: "row" },
        renderLink("a", { view: "topic", topic }, { dir: "auto" }, truncateText(topicNames[topic], 80)),
        topicGroups[topic] && h("span.group", { dir: "auto" }, truncateText(topicGroups[topic], 30)),
        report.holds.excerpts ? renderQuote(topic) : h("p.quote", {}, rankWords(topic, 1).slice(0, 10).map((word) => word.text).join(", ")),
      ),
      h("td", {}, formatNumber(report.documentCounts[topic])),
      h("td", {}, formatPercent(topics[topic].share), renderShareMeter(topic)),
    );
  const others = topicsBySize.slice(QUOTED_TOPIC_COUNT);
  const listed = others.slice(0, LISTED_TOPIC_COUNT).map((topic) => `${truncateText(topicNames[topic], 40)} (${formatNumber(report.documentCounts[topic])})`);
  if (others.length > listed.length) listed.push(`and ${formatNumber(others.length - listed.length)} more`);
  const header = h("thead", {}, h("tr", {}, ["Topic", "Documents", "Share"].map((label) => h("th", { scope: "col" }, label))));
  return [
    renderPanel(
      "Summary",
      `A document is counted under its main topic; a share is of all words. ${formatUnassigned()}`,
      h("table.summary", {}, header, h("tbody", {}, topicsBySize.slice(0, QUOTED_TOPIC_COUNT).map(renderRow))),
      listed.length > 0 && h("p.hint", { dir: "auto" }, `Smaller topics, with their documents: ${listed.join("; ")}.`),
      h("div.downloads", {}, h("button.primary", { onclick: () => print() }, "Print"), renderTableDownload("Topics", getTopicRows)),
    ),
  ];
}
