// Requests to the server's API, and the rendering of their outcomes.

const TOKEN_KEY = "topicflow-token";
let resultVersion = report.state?.version;
let activeEditCount = 0;

/** Moves the token for editing out of the URL, so that a shared link does not contain it. */
function storeToken() {
  const { token } = getRouteParameters();
  if (!token) return;
  sessionStorage.setItem(TOKEN_KEY, token);
  updateRoute({ token: null });
}

/**
 * Sends a GET request, or a POST request if `body` is given, and resolves to the JSON response.
 * If another program has changed the result, the page reloads, because its topics may no longer match the response.
 */
async function fetchApi(path, query, body) {
  const [token, requestVersion] = [sessionStorage.getItem(TOKEN_KEY), resultVersion];
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const options = body && { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}?${encodeQuery(query)}`, options).catch(() => {
    throw new Error("The server is not responding. Check that topicflow serve is still running.");
  });
  const version = response.headers.get("X-Result-Version") ?? requestVersion;
  if (version !== requestVersion && requestVersion === resultVersion && !activeEditCount) {
    location.reload();
    throw new Error("The result has changed. Reloading…");
  }
  const payload = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw Object.assign(new Error(payload.detail), { isRejected: response.status < 500 });
  return payload;
}

/** Reloads the page if the result has changed. A failure is left for the view's own requests to report. */
const checkResultVersion = () => fetchApi("status", {}).catch(() => {});

const renderError = (error, onRetry) =>
  h("div.filters", { role: "alert" }, h("p.error", {}, error.message), !error.isRejected && h("button", { onclick: onRetry }, "Try again"));

/** Renders a placeholder that is replaced by the value of `load()`, or by its error with a button to call it again. */
function renderAsync(load, renderValue, renderFailure = renderError) {
  const container = h("div.stack");
  function startLoading() {
    setChildren(container, h("p.hint", {}, "Loading…"));
    trackLoad(
      load().then(
        (value) => setChildren(container, renderValue(value)),
        (error) => setChildren(container, renderFailure(error, startLoading)),
      ),
    );
  }
  startLoading();
  return container;
}
