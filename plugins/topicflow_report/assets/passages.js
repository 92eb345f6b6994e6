// The passage list with its filters. It queries the embedded sample or, if the page is served, the whole corpus.

const PASSAGE_PAGE_SIZE = 10;
const MAX_REQUEST_COUNT = 100; // passages
const MIN_SECONDARY_TOPIC_SHARE = 0.2; // for listing a passage that was sampled for another topic
const FILTER_DEBOUNCE_MS = report.served ? 250 : 0; // the server scans the whole corpus for each filter value
const MASK_CHARACTER = "•"; // must equal MASK_CHARACTER in masking.py
const PASSAGES_LABEL = report.holds.excerpts ? "Passages" : "Documents";

function filterEmbeddedPassages({ topic, groups, text }) {
  const isInGroups = (passage) =>
    facets.every(({ column, labels }, index) => !groups[column] || labels[passage.groups[index]] === groups[column]);
  const isWhole = ({ start, cut }) => !start && !cut?.[1]; // only then do its document's shares describe it
  const lowercaseText = text.toLowerCase();
  const getShare = (passage) => passage.topics.find(([other]) => other === topic)?.[1] ?? 0;
  const isPrimary = (passage) => topic == null || passage.topic === topic;
  const comparePassages = (a, b) => Number(isPrimary(b)) - Number(isPrimary(a)) || (isPrimary(a) ? b.score - a.score : getShare(b) - getShare(a));
  const seenKeys = new Set();
  return report.passages
    .filter((passage) => isPrimary(passage) || (isWhole(passage) && getShare(passage) >= MIN_SECONDARY_TOPIC_SHARE))
    .filter(isInGroups)
    .filter((passage) => !lowercaseText || passage.text?.toLowerCase().includes(lowercaseText))
    .sort((a, b) => (topic == null ? 0 : comparePassages(a, b)))
    .filter(({ document, row }) => !seenKeys.has(`${document} ${row}`) && seenKeys.add(`${document} ${row}`));
}

/** Resolves to `count` passages after `offset`, and their total. The query's `groups` holds a label by column. */
async function findPassages(query, offset, count) {
  if (!report.served) {
    const matches = filterEmbeddedPassages(query);
    return { passages: matches.slice(offset, offset + count), total: matches.length };
  }
  const k = Math.min(count, MAX_REQUEST_COUNT);
  const { passages, total } = await fetchApi("passages", { ...query, groups: JSON.stringify(query.groups), offset, k });
  const rest = count > k && offset + k < total ? (await findPassages(query, offset + k, count - k)).passages : [];
  return { passages: [...passages, ...rest], total };
}

/**
 * Renders `text` with tokens colored by topic, `marks` highlighted, and the range `target` emphasized.
 * Offsets are in code points, as in Python.
 */
function renderColoredText({ text, words: spans = [], marks = [], cut = [] }, focusTopic, target = [0, 0]) {
  const targetNode = h("span.target");
  const codePoints = [...text];
  const topicByOffset = new Array(codePoints.length);
  const isMarkedByOffset = new Array(codePoints.length).fill(false);
  for (let index = 0; index < spans.length; index += 3) topicByOffset.fill(spans[index + 2], spans[index], spans[index + 1]);
  for (const [start, end] of marks) isMarkedByOffset.fill(true, start, end);
  const segments = [];
  for (let start = 0, end = 1; start < codePoints.length; end++) {
    const [topic, isMarked] = [topicByOffset[start], isMarkedByOffset[start]];
    if (end < codePoints.length && topicByOffset[end] === topic && isMarkedByOffset[end] === isMarked && !target.includes(end)) continue;
    /** @type {string | HTMLElement} */
    let segment = codePoints.slice(start, end).join("");
    const selector = focusTopic == null || topic === focusTopic ? "span.word.focus" : "span.word";
    if (topic != null) segment = h(selector, { ...getTopicStyle(topic), title: formatTopicLabel(topic) }, segment);
    if (isMarked) segment = h("mark", {}, segment);
    const isInTarget = start >= target[0] && start < target[1];
    if (isInTarget) targetNode.append(segment);
    if (!isInTarget || start === target[0]) segments.push(isInTarget ? targetNode : segment);
    start = end;
  }
  return h("p.text", { dir: "auto" }, cut[0] && "… ", segments, cut[1] && "\u00a0…");
}

/** Returns the [start, end] code point offsets of the case-insensitive matches of `substring` in `text`. */
function findMatches(text, substring) {
  const matches = substring ? [...text.matchAll(new RegExp(RegExp.escape(substring), "giu"))] : [];
  return matches.map((match) => [toCodePointOffset(text, match.index), toCodePointOffset(text, match.index + match[0].length)]);
}

const formatDocumentTitle = ({ document, id }) => id ?? `Document ${document}`;
const renderDocumentTitle = (record) => h("strong", { dir: "auto" }, formatDocumentTitle(record));
const renderMetadata = ({ metadata }) => Object.entries(metadata).map(([column, value]) => renderAttribute(column, value));
const renderTopicShares = (shares) =>
  h("div.chips", { title: "Shares of the whole document" }, shares.map(([topic, share]) => renderTopicChip(topic, share)));

/** Returns the route of a passage in its document. If the id is hidden or masked, an index serves until the next update. */
function buildDocumentRoute({ document, id, text, start }, marks) {
  const selector = id && !id.includes(MASK_CHARACTER) ? { id } : { document, updates: report.state.updateCount };
  const formatRange = (offsets) => offsets.map((offset) => start + offset).join("-");
  const ranges = text && { passage: formatRange([0, [...text].length]), marks: marks.map(formatRange).join("_") };
  return { view: "document", ...selector, ...ranges };
}

function renderPassage(passage, focusTopic, filterText = "") {
  const { text, marks = text == null ? [] : findMatches(text, filterText) } = passage;
  const title = renderDocumentTitle(passage);
  const heading = report.served ? renderLink("a.link", buildDocumentRoute(passage, marks), {}, title) : title;
  return h(
    "li.passage",
    {},
    h("div.metadata", {}, heading, renderMetadata(passage)),
    text != null && renderColoredText({ ...passage, marks }, focusTopic),
    renderTopicShares(passage.topics),
  );
}

/** Creates the filter controls, which pass route parameters to `onChange`. `syncControls` updates them from the route. */
function createPassageFilters(onChange, hasTopicFilter) {
  const groupSelects = facets.map(({ column, labels }) =>
    renderSelect([["", "All"], ...labels.map((label) => [label, label])], "", (label) => onChange({ [GROUP_PREFIX + column]: label }, true)),
  );
  const topicSelect = renderSelect(getTopicOptions(), "", (topic) => onChange({ topic }, true));
  let debounceTimer;
  const oninput = () => {
    updateRoute({ text: textInput.value.trim() });
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(() => textInput.isConnected && onChange({}, false), FILTER_DEBOUNCE_MS);
  };
  const textInput = h("input", { type: "search", placeholder: "Text to find", maxlength: 200, oninput });
  const node = h(
    "div.filters",
    {},
    hasTopicFilter && renderField("Topic", topicSelect),
    facets.map(({ column }, index) => renderField(column, groupSelects[index])),
    report.holds.excerpts && renderField("Filter passages", textInput),
  );
  const syncControls = ({ topic, groups, text }) => {
    topicSelect.value = topic ?? "";
    facets.forEach(({ column }, index) => (groupSelects[index].value = groups[column] ?? ""));
    if (textInput.value.trim() !== text) textInput.value = text;
  };
  return { node, syncControls };
}

function formatPassageStatus(total) {
  if (report.served || report.complete) return total ? `${formatCount(total, "passage")}.` : "No passage matches.";
  const status = total ? `${formatCount(total, "passage")} from this file's sample.` : "No passage in this file's sample matches.";
  return `${status} “topicflow serve” shows the whole corpus.`;
}

/** Creates the panel of the route's passages. `showPassages` changes route parameters, and scrolls to the panel. */
function createPassagePanel({ hasTopicFilter }) {
  const [list, status, failure] = [h("ol.passages"), h("p.hint", { role: "status" }), h("div.stack")];
  const moreButton = h("button.show-more", { hidden: true, onclick: () => loadPassages(list.children.length, PASSAGE_PAGE_SIZE) }, "Show more");
  const filters = createPassageFilters(updateQuery, hasTopicFilter);
  let latestRequestId = 0;

  function loadPassages(offset, count) {
    const [requestId, { topic, groups }] = [++latestRequestId, parseRoute()];
    const query = { topic, groups, text: getRouteParameters().text ?? "" };
    filters.syncControls(query);
    failure.replaceChildren();
    moreButton.hidden = true;
    if (!offset) list.classList.add("stale");
    const onSuccess = ({ passages, total }) => {
      const items = passages.map((passage) => renderPassage(passage, topic, query.text));
      list.append(...items);
      if (offset) items[0]?.querySelector("a")?.focus({ preventScroll: true });
      if (offset && list.isConnected) saveHistoryState({ passageCount: list.children.length });
      moreButton.hidden = list.children.length >= total;
      setChildren(status, formatPassageStatus(total));
    };
    const onFailure = (error) => setChildren(failure, renderError(error, () => loadPassages(offset, count)));
    const ifLatest = (handleOutcome) => (outcome) => {
      if (requestId !== latestRequestId) return;
      if (!offset) for (const node of [list, status]) node.replaceChildren();
      list.classList.remove("stale");
      handleOutcome(outcome);
    };
    trackLoad(findPassages(query, offset, count).then(ifLatest(onSuccess), ifLatest(onFailure)));
  }

  function updateQuery(changes, isStep) {
    updateRoute(changes, isStep);
    saveHistoryState({ passageCount: null });
    loadPassages(0, PASSAGE_PAGE_SIZE);
  }

  loadPassages(0, history.state?.passageCount ?? PASSAGE_PAGE_SIZE);
  const legend = hasTopicFilter
    ? "Each word has its topic's colour."
    : "This topic's words are shaded; others are underlined in their topics' colours.";
  const hint = report.holds.excerpts ? legend : "This report contains no document text.";
  const node = renderPanel(PASSAGES_LABEL, hint, filters.node, status, list, failure, moreButton);
  node.tabIndex = -1;
  const showPassages = (changes) => {
    updateQuery(changes, true);
    node.focus({ preventScroll: true });
    node.scrollIntoView({ block: "start" });
  };
  return { node, showPassages };
}

const renderPassagesView = () => [createPassagePanel({ hasTopicFilter: true }).node];
