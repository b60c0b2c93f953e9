// What a page shows is all in its address, so reloading and going back both work.

const PAGE_SIZE = 100;

/** @returns {Route} */
export function currentRoute() {
  const [path = "", query = ""] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, id = ""] = path.split("/");
  return { view: view || "inbox", id: decoded(id), query: new URLSearchParams(query) };
}

/** @param {string} text which may have been cut short when it was copied */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/**
 * The address of a view, in the chosen project.
 * @param {string} view
 * @param {string} [id]
 * @param {Record<string, string>} [parameters]
 */
export function address(view, id = "", parameters = {}) {
  const project = currentRoute().query.get("project");
  return format({ view, id, query: new URLSearchParams({ ...(project && { project }), ...parameters }) });
}

/**
 * This view's address with some parameters changed, on its first page unless they say otherwise.
 * An empty value removes one.
 * @param {Record<string, string>} changes
 */
export function addressWith(changes) {
  const route = currentRoute();
  for (const [name, value] of Object.entries({ offset: "", ...changes })) {
    if (value) route.query.set(name, value);
    else route.query.delete(name);
  }
  return format(route);
}

/** @param {Route} route */
function format({ view, id, query }) {
  return `#/${view}${id && `/${encodeURIComponent(id)}`}${query.size ? `?${query}` : ""}`;
}

/**
 * The params that narrow a listing to the chosen project and page.
 * @param {Route} route
 */
export function scope({ query }) {
  const offset = Math.max(0, Math.floor(Number(query.get("offset"))) || 0);
  return { cwd: query.get("project"), limit: PAGE_SIZE, offset };
}

/**
 * The words in the search box, if there are any.
 * @param {Route} route
 */
export const searched = ({ query }) => query.get("q")?.trim() || null;
