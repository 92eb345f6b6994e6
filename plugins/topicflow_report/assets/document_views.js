// The views of one document and of a new text, each with its similar documents. They need the server.

const SIMILAR_HIT_COUNT = 10;
const DOCUMENT_CHUNK_LENGTH = 5000; // code points
const PASSAGE_CONTEXT_LENGTH = 1500; // code points before a linked passage
const MAX_REQUEST_LENGTH = 100_000; // code points

function renderSimilarPanel(query, body) {
  const load = () => fetchApi("similar", query, body);
  const renderHits = ({ hits }) => (hits.length ? h("ol.passages", {}, hits.map((hit) => renderPassage(hit))) : h("p.empty", {}, "No document matches."));
  return report.served.similar && renderPanel("Similar documents", null, renderAsync(load, renderHits));
}

/** Renders the first chunk of a document's text, with buttons that load the adjacent chunks. */
function renderDocumentText(firstChunk, selector, { target, marks }) {
  const container = h("div.document-text");
  const renderChunk = (chunk) => {
    const toChunkRange = (offsets) => offsets.map((offset) => Math.max(0, offset - chunk.start));
    return renderColoredText({ ...chunk, cut: [], marks: marks.map(toChunkRange) }, null, target && toChunkRange(target));
  };
  const renderEarlier = ({ start: end }) => {
    const start = Math.max(0, end - DOCUMENT_CHUNK_LENGTH);
    return end > 0 && renderLoadButton("Show earlier text", start, end - start, (chunk) => [renderEarlier(chunk), renderChunk(chunk)]);
  };
  const renderLater = ({ start, text, cut }) =>
    cut[1] && renderLoadButton("Read on", start + [...text].length, DOCUMENT_CHUNK_LENGTH, (chunk) => [renderChunk(chunk), renderLater(chunk)]);

  function renderLoadButton(label, start, length, renderValue) {
    const onclick = () => {
      const content = renderAsync(() => fetchApi("document", { ...selector, start, length }), renderValue);
      button.replaceWith(Object.assign(content, { className: "continuation", tabIndex: -1 }));
      content.focus({ preventScroll: true });
    };
    const button = h("button.show-more", { onclick }, label);
    return button;
  }

  return setChildren(container, renderEarlier(firstChunk), renderChunk(firstChunk), renderLater(firstChunk));
}

function renderDocumentView() {
  const route = getRouteParameters();
  const isCurrentIndex = /^\d+$/.test(route.document) && route.updates === String(report.state.updateCount);
  if (route.id == null && !isCurrentIndex) return renderNotFound("Document");
  const selector = route.id == null ? { document: route.document } : { id: route.id };
  const parseRanges = (text) => [...(text ?? "").matchAll(/(\d{1,9})-(\d{1,9})/g)].map(([, start, end]) => [Number(start), Number(end)]);
  const [[target], marks] = [parseRanges(route.passage), parseRanges(route.marks)];
  const start = Math.max(0, (target?.[0] ?? 0) - PASSAGE_CONTEXT_LENGTH);
  const length = Math.min(MAX_REQUEST_LENGTH, Math.max(DOCUMENT_CHUNK_LENGTH, (target?.[1] ?? 0) - start));
  const renderDocument = (record) => {
    const metadata = h("div.metadata", {}, renderMetadata(record));
    const text = record.text != null && renderDocumentText(record, selector, { target, marks });
    const panel = renderPanel(renderDocumentTitle(record), null, metadata, renderTopicShares(record.topics), text);
    return h("div.auto-grid", {}, panel, renderSimilarPanel({ ...selector, k: SIMILAR_HIT_COUNT }));
  };
  const renderFailure = (error, onRetry) => (error.isRejected ? renderNotFound("Document") : renderError(error, onRetry));
  return [renderAsync(() => fetchApi("document", { ...selector, start, length }), renderDocument, renderFailure)];
}

function renderInference(text, inference) {
  if (!inference.known) return h("p.empty", {}, "No word of this text is in the model's vocabulary.");
  const hint = `From ${formatCount(inference.known, "known word")}. A short text is little evidence, so part of its shares is spread over all topics.`;
  return [renderTopicShares(inference.topics), h("p.hint", {}, hint), renderColoredText({ text, ...inference })];
}

function renderInferView() {
  const { text } = getRouteParameters();
  const oninput = () => saveHistoryState({ draft: textarea.value });
  const value = history.state?.draft ?? text ?? "";
  const textarea = h("textarea", { rows: 7, maxlength: MAX_REQUEST_LENGTH, required: true, dir: "auto", "data-autofocus": true, value, oninput });
  const onsubmit = (event) => {
    event.preventDefault();
    navigateTo({ view: "infer", text: textarea.value });
  };
  const form = h("form.panel", { onsubmit }, renderField("Paste a text to see its topics", textarea), h("button.primary", {}, "Find its topics"));
  if (!text) return [form];
  const inferredTopics = renderAsync(() => fetchApi("infer", {}, { texts: [text] }), ([inference]) => renderInference(text, inference));
  return [form, renderPanel("Its topics", null, inferredTopics), renderSimilarPanel({}, { text, k: SIMILAR_HIT_COUNT })];
}
