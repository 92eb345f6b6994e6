// DOM construction and formatting. Data is inserted only as text nodes and attribute values, never as markup.

const DOM_PROPERTIES = new Set(["value", "disabled", "hidden", "selected"]);

/** Creates an element from a "tag.class.class" selector (hyperscript). Children that are false or null are skipped. */
function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  setChildren(node, ...children);
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (DOM_PROPERTIES.has(name)) node[name] = value;
    else node.setAttribute(name, value);
  }
  return node;
}

function setChildren(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child !== false && child != null && child !== "") node.append(child);
  return node;
}

const formatNumber = (value) => Number(value).toLocaleString("en");
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatPercent = (share, digits = share < 0.001 && share > 0 ? 2 : 1) => `${(share * 100).toFixed(digits)}%`;
const range = (length) => Array.from({ length }, (_, index) => index);
const findMax = (values) => values.reduce((max, value) => Math.max(max, value ?? 0), 0);

function formatScore(value) {
  if (value == null) return "–";
  return Math.abs(value) >= 100 ? formatNumber(Math.round(value)) : value.toFixed(3);
}

const toCodePointOffset = (text, index) => [...text.slice(0, index)].length;

/** Splits `text` into lines of at most `maxLength` code points, at spaces where possible. */
const wrapText = (text, maxLength) => text.match(new RegExp(`\\S.{0,${maxLength - 1}}(?=\\s|$)|\\S{1,${maxLength}}`, "gu")) ?? [];

function truncateText(text, maxLength) {
  const codePoints = [...text];
  return codePoints.length > maxLength ? `${codePoints.slice(0, maxLength - 1).join("")}…` : text;
}

const renderPanel = (title, hint, ...children) =>
  h("section.panel", {}, h("h2", {}, title), hint && h("p.hint", {}, hint), children);
const renderField = (label, control) => h("label.field", {}, h("span", {}, label), control);
const renderAttribute = (label, value) => h("span.attribute", { dir: "auto" }, h("i", {}, label), value);

const renderScrollRegion = (label, content) => h("div.scroll", { role: "group", "aria-label": label, tabindex: 0 }, content);

/** Renders a select element from [value, label] pairs. */
function renderSelect(options, value, onChange) {
  const children = options.map(([key, label]) => h("option", { value: key }, label));
  return h("select", { value, onchange: (event) => onChange(event.target.value) }, children);
}

/** Renders the first `batchSize` of `items` into `container`, and returns the button that appends the next batch. */
function renderInBatches(container, items, batchSize, renderItem) {
  const onclick = () => {
    appendBatch()?.querySelector("a, input")?.focus();
    saveHistoryState({ itemCount: container.children.length });
  };
  const button = h("button.show-more", { onclick });
  function appendBatch() {
    const nodes = items.slice(container.children.length, container.children.length + batchSize).map(renderItem);
    container.append(...nodes);
    button.hidden = container.children.length >= items.length;
    button.textContent = `Show more (${formatNumber(items.length - container.children.length)} left)`;
    return nodes[0];
  }
  container.replaceChildren();
  do appendBatch();
  while (!button.hidden && container.children.length < history.state?.itemCount);
  return button;
}

const renderNotFound = (noun) =>
  renderPanel(`${noun} not found`, null, h("p", { role: "alert" }, "The link is wrong, or the result has changed since it was made."));
