// The route. It is stored in the URL fragment, so that reloading, sharing a link and the browser's history keep the view.

const GROUP_PREFIX = "in."; // the parameter `in.party=Whig` selects a group by its label
const WHERE_PREFIX = "where."; // `where.ge.year=1990` is a condition of a search
const SCROLL_SAVE_DELAY_MS = 100;
const pendingLoads = new Set();
let scrollSaveTimer;
let isRestoringScroll = false;

/** Returns a query string without the empty parameters. An array repeats its parameter. */
function encodeQuery(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  return String(new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")));
}

const parsePositiveInteger = (text, fallback) => (/^[1-9]\d{0,6}$/.test(text) ? Number(text) : fallback);
const getRouteParameters = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
// In a notebook's iframe, a bare fragment would be resolved against the notebook's URL.
const buildRouteUrl = (route) => `${location.href.split("#")[0]}#${encodeQuery(route)}`;
const saveHistoryState = (changes) => history.replaceState({ ...history.state, ...changes }, "");

/** Returns the parameters of `route` that start with `prefix`, without it. */
const getPrefixedParameters = (route, prefix) =>
  Object.entries(route).flatMap(([name, value]) => (name.startsWith(prefix) ? [[name.slice(prefix.length), value]] : []));

/** Adds a history entry for `route`, without rendering it. */
function pushRoute(route, scrollOffset) {
  clearTimeout(scrollSaveTimer);
  saveHistoryState({ scrollOffset: scrollY });
  if (buildRouteUrl(route) !== location.href) history.pushState({ scrollOffset }, "", buildRouteUrl(route));
}

function navigateTo(route) {
  pushRoute(route, 0);
  saveHistoryState({ scrollOffset: 0 });
  renderCurrentView({ shouldFocus: true });
}

/** Records a change that the current view has made to itself. With `isStep`, Back reverts it. */
function updateRoute(changes, isStep = false) {
  const route = { ...getRouteParameters(), ...changes };
  if (isStep) pushRoute(route, scrollY);
  else history.replaceState(history.state, "", buildRouteUrl(route));
}

function renderLink(selector, route, attributes, ...children) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    navigateTo(route);
  };
  return h(selector, { href: `#${encodeQuery(route)}`, onclick, ...attributes }, children);
}

/** Makes `restoreScroll` wait for `promise`, which adds content to the view. */
function trackLoad(promise) {
  pendingLoads.add(promise);
  promise.finally(() => pendingLoads.delete(promise));
}

/** Scrolls to the history entry's offset or, if it has none, to the linked passage, once the view has loaded. */
async function restoreScroll() {
  const [url, scrollOffset] = [location.href, history.state?.scrollOffset];
  clearTimeout(scrollSaveTimer);
  isRestoringScroll = true;
  scrollTo(0, scrollOffset ?? 0);
  await Promise.allSettled(pendingLoads);
  isRestoringScroll = false;
  if (url !== location.href) return;
  if (scrollOffset) scrollTo(0, scrollOffset);
  else (document.querySelector(".target mark") ?? document.querySelector(".target"))?.scrollIntoView({ block: "center" });
}

function initializeRouting() {
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => renderCurrentView({ shouldFocus: true }));
  addEventListener("scroll", () => {
    clearTimeout(scrollSaveTimer);
    if (!isRestoringScroll) scrollSaveTimer = setTimeout(() => saveHistoryState({ scrollOffset: scrollY }), SCROLL_SAVE_DELAY_MS);
  });
}
