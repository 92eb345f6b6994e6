// The Edit view: a table of the topics, with actions on the selected ones.

const EDIT_ROW_BATCH_SIZE = 240;

function submitAndRender(edit) {
  submitEdit(edit);
  if (!report.served) renderCurrentView({ shouldFocus: true, keepScroll: true });
}

/** Creates the action controls. `updateButtons` enables those that apply to `selection`, a set of topics. */
function createEditActions(selection) {
  const partsInput = h("input", { type: "number", min: 2, max: 100, value: 2, required: true });
  const groupInput = h("input", { maxlength: 200, dir: "auto", placeholder: "Empty to ungroup" });
  const getSelected = () => [...selection].sort((a, b) => a - b);
  const createAction = (label, isEnabled, getEdit) => {
    const onclick = () => (label !== "Split" || partsInput.reportValidity()) && submitAndRender(getEdit());
    return { button: h("button", { onclick }, label), isEnabled };
  };
  const actions = [
    createAction("Merge", () => selection.size > 1, () => ({ merge: [getSelected()] })),
    createAction("Drop", () => selection.size > 0 && selection.size < topics.length, () => ({ drop: getSelected() })),
    createAction("Split", () => selection.size > 0, () => ({ split: Object.fromEntries(getSelected().map((topic) => [topic, partsInput.valueAsNumber])) })),
    createAction("Group", () => selection.size > 0, () => ({ group: { [groupInput.value.trim()]: getSelected() } })),
    createAction("Undo", () => canUndo() || commitDraft != null, () => ({ undo: true })),
  ];
  const [merge, drop, split, group, undo] = actions.map(({ button }) => button);
  const node = h(
    "div.filters.actions",
    {},
    h("div.action", {}, merge, drop),
    h("div.action", {}, renderField("Parts", partsInput), split),
    h("div.action", {}, renderField("Group name", groupInput), group),
    undo,
  );
  const updateButtons = () => actions.forEach(({ button, isEnabled }) => (button.disabled = !isEnabled()));
  updateButtons();
  return { node, updateButtons };
}

function renderSuggestedMerges() {
  const renderSuggestion = ({ topics: members, reason }) =>
    h(
      "div.chips",
      {},
      h("button", { onclick: () => submitAndRender({ merge: [members] }) }, `Merge ${members.join(", ")}`),
      members.map((topic) => renderTopicChip(topic)),
      h("span.hint", {}, reason),
    );
  const merges = report.hierarchy?.merges ?? [];
  return merges.length > 0 && renderPanel("Suggested merges", null, merges.map(renderSuggestion));
}

function renderEditView() {
  const [selection, body] = [new Set(), h("tbody")];
  const { node: actions, updateButtons } = createEditActions(selection);
  const renderRow = (topic) => {
    const onchange = (event) => selection[event.target.checked ? "add" : "delete"](topic);
    const topWords = rankWords(topic, 1).slice(0, 8).map((word) => word.text);
    const details = [topicGroups[topic] && h("span.group", { dir: "auto" }, topicGroups[topic]), renderPendingChange(topic), renderFlags(topic)];
    return h(
      "tr",
      getTopicStyle(topic),
      h("td", {}, h("label.selector", {}, h("input", { type: "checkbox", "aria-label": `Select topic ${topic}`, onchange }), h("span.badge", {}, topic))),
      h("td", {}, renderNameInput(topic, `Name of topic ${topic}`), h("p.hint", { dir: "auto" }, topWords.join(", "), " ", details)),
      h("td", {}, formatPercent(topics[topic].share)),
      h("td", {}, formatNumber(report.documentCounts[topic])),
    );
  };
  const moreButton = renderInBatches(body, range(topics.length), EDIT_ROW_BATCH_SIZE, renderRow);
  const header = h("thead", {}, h("tr", {}, ["Topic", "Name", "Share", "Docs"].map((label) => h("th", { scope: "col" }, label))));
  const table = h("table.edit-table", { onchange: updateButtons, oninput: updateButtons }, header, body);
  const effect = report.served
    ? "Each edit is saved into the result at once."
    : "Merges, drops and splits take effect when you apply the edits file to the result.";
  return [renderSuggestedMerges(), renderPanel("Edit topics", `Select topics, then an action, or type a name. ${effect}`, actions, table, moreButton)];
}
