// Topic edits. The served page saves each one into the result. The file collects them for a download.
// An edit has the keywords of `edit_topics`, and the file's edits all use the topic numbers that it shows.

const EDITS_FILE = "topic_edits.json";
const canEdit = Boolean(report.editing) && (!report.served || report.state.isSaved);
const topicNames = [...(report.names ?? [])];
const topicGroups = [...(report.groups ?? [])];
let savedEditCount = report.editing?.editCount;
let pendingEdits = [];
let downloadedEdits = "[]";
let editQueue = Promise.resolve();
let commitDraft = null; // applies the name that is being typed

const getAutomaticName = (topic) => report.editing.automatic[topic] ?? report.names[topic];
const getSignature = (topic) =>
  report.editing.signatures?.[topic] ?? rankWords(topic, 0.6).map(({ wordIndex }) => words[wordIndex]).join(", ");
const canUndo = () => (report.served ? savedEditCount + activeEditCount : pendingEdits.length) > 0;
const hasUndownloadedEdits = () => pendingEdits.length > 0 && JSON.stringify(pendingEdits) !== downloadedEdits;

/** Identifies the topics that this file shows, so that stored edits are never applied to others. */
function getStorageKey() {
  const text = JSON.stringify([report.names, report.groups, report.editing]);
  return `topicflow-edits-${[...text].reduce((hash, character) => BigInt.asUintN(64, hash * 131n + BigInt(character.codePointAt(0))), 0n)}`;
}

/** Calls `access` with the local storage, which a notebook's iframe and some privacy settings deny. */
function accessStorage(access) {
  try {
    return access(localStorage);
  } catch {
    return null;
  }
}

function readStoredEdits() {
  ({ pendingEdits, downloadedEdits } = accessStorage((storage) => JSON.parse(storage.getItem(getStorageKey()))) ?? { pendingEdits, downloadedEdits });
}

/** Returns one edit with the effect of all `pendingEdits`. For a topic, a later merge, drop or split replaces an earlier one. */
function combinePendingEdits() {
  let [merge, drop] = [[], []];
  const [split, rename, groupByTopic] = [{}, {}, {}];
  for (const edit of pendingEdits) {
    const removed = [...(edit.drop ?? []), ...Object.keys(edit.split ?? {}).map(Number)];
    const changed = [...removed, ...(edit.merge ?? []).flat()];
    merge = merge.map((members) => members.filter((topic) => !removed.includes(topic))).filter((members) => members.length > 1);
    for (const members of edit.merge ?? []) {
      const overlapping = merge.filter((other) => other.some((topic) => members.includes(topic)));
      merge = [...merge.filter((other) => !overlapping.includes(other)), [...new Set([...overlapping.flat(), ...members])]];
    }
    drop = [...drop.filter((topic) => !changed.includes(topic)), ...(edit.drop ?? [])];
    for (const topic of changed) delete split[topic];
    Object.assign(split, edit.split);
    Object.assign(rename, edit.rename);
    for (const [name, members] of Object.entries(edit.group ?? {})) for (const topic of members) groupByTopic[topic] = name;
  }
  for (const topic of drop) for (const values of [rename, groupByTopic]) delete values[topic];
  const group = Object.groupBy(Object.keys(groupByTopic).map(Number), (topic) => groupByTopic[topic]);
  return { merge, drop, split, rename, group };
}

function renderPendingChange(topic) {
  const { merge, drop, split } = combinePendingEdits();
  const others = merge.find((members) => members.includes(topic))?.filter((other) => other !== topic);
  const label = others ? `to merge with ${others.join(", ")}` : drop.includes(topic) ? "to drop" : split[topic] && `to split in ${split[topic]}`;
  return label && h("span.flag", {}, label);
}

function applyPendingEdits() {
  const { rename, group } = combinePendingEdits();
  Object.assign(topicNames, report.names);
  Object.assign(topicGroups, report.groups);
  for (const [topic, name] of Object.entries(rename)) topicNames[topic] = name || getAutomaticName(topic);
  for (const [name, members] of Object.entries(group)) for (const topic of members) topicGroups[topic] = name;
  accessStorage((storage) => storage.setItem(getStorageKey(), JSON.stringify({ pendingEdits, downloadedEdits })));
  const instructions = ["Apply the download with ", h("code", {}, `topicflow edit RESULT --file ${EDITS_FILE}`)];
  showEditStatus(pendingEdits.length > 0 && (hasUndownloadedEdits() ? "Your edits are not in the result yet." : instructions));
}

function downloadEdits() {
  commitDraft?.();
  readStoredEdits();
  const edit = combinePendingEdits();
  const named = [edit.merge, edit.drop, Object.keys(edit.split), Object.keys(edit.rename), Object.values(edit.group)].flat(2);
  const signatures = Object.fromEntries(named.map((topic) => [topic, getSignature(topic)]));
  downloadFile(EDITS_FILE, new Blob([JSON.stringify([{ ...edit, words: signatures }], null, 2)], { type: "application/json" }));
  downloadedEdits = JSON.stringify(pendingEdits);
  applyPendingEdits();
}

/** Shows `message` in the bar of edits, or hides the bar if it is falsy. */
function showEditStatus(message) {
  document.getElementById("edits").hidden = !message;
  setChildren(document.querySelector("#edits [role=status]"), message);
}

async function saveEdit(edit) {
  activeEditCount++;
  showEditStatus("Saving…");
  try {
    const { version, names } = await fetchApi("edits", {}, { ...edit, version: resultVersion });
    // Topic numbers may have changed, so `resultVersion` stays outdated, and the server refuses edits that are queued.
    if (!edit.rename) return location.reload();
    resultVersion = version;
    for (const topic of Object.keys(edit.rename)) topicNames[topic] = names[topic];
    savedEditCount++;
    showEditStatus("Saved in the result.");
  } catch (error) {
    const retryButton = !error.isRejected && h("button", { onclick: () => submitEdit(edit) }, "Try again");
    showEditStatus([h("span.error", {}, `Not saved: ${error.message} `), retryButton]);
  } finally {
    activeEditCount--;
  }
}

function submitEdit(edit) {
  if (report.served) {
    editQueue = editQueue.then(() => saveEdit(edit));
    return;
  }
  readStoredEdits();
  pendingEdits = edit.undo ? pendingEdits.slice(0, -1) : [...pendingEdits, edit];
  applyPendingEdits();
}

/** Renders an input that renames `topic` when it loses focus, or on Enter. A blank name restores the automatic one. */
function renderNameInput(topic, label) {
  const input = h("input.rename", { value: topicNames[topic], maxlength: 200, dir: "auto", "aria-label": label });
  function commitName() {
    commitDraft = null;
    const name = input.value.trim().replace(/\s+/g, " ");
    if (name === topicNames[topic]) return;
    topicNames[topic] = input.value = name || getAutomaticName(topic);
    submitEdit({ rename: { [topic]: name } });
  }
  input.addEventListener("input", () => {
    commitDraft = commitName;
    if (!report.served) showEditStatus("Your edits are not in the result yet.");
  });
  input.addEventListener("blur", () => commitDraft?.());
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape") input.value = topicNames[topic];
    if (!event.isComposing && ["Enter", "Escape"].includes(event.key)) commitName();
  });
  return input;
}

function initializeEdits() {
  const saveButton = !report.served && h("button.primary", { onclick: downloadEdits }, "Save edits file");
  const closeButton = report.served && h("button", { onclick: () => showEditStatus(null) }, "Close");
  setChildren(document.getElementById("edits"), h("span", { role: "status" }), saveButton, closeButton);
  addEventListener("beforeunload", (event) => {
    const hasDraft = commitDraft != null;
    commitDraft?.();
    const isStored = accessStorage((storage) => storage.getItem(getStorageKey())) != null;
    if (report.served ? hasDraft : hasUndownloadedEdits() && !isStored) event.preventDefault();
  });
  if (report.served) return;
  readStoredEdits();
  if (pendingEdits.length) applyPendingEdits();
}
