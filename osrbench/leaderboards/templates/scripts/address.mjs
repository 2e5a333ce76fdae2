// The address holds the whole view, as in #suite/board?filter=knn&sort=top1&open=ENTRY.
// Controls change the address and nothing else, and the page is drawn from it.

export function readAddress() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const name = new URLSearchParams(`name=${path.replace(/[+&]/g, encodeURIComponent)}`).get("name");
  return { name, view: new URLSearchParams(query) };
}

export function addressOf(name, view = {}) {
  const query = new URLSearchParams(view).toString();
  return `#${name.split("/").map(encodeURIComponent).join("/")}${query && `?${query}`}`;
}

/** Sets these parts of the view, and drops those that are empty. A list gives several values. */
export function change(name, parts, { typing = false } = {}) {
  const { view } = readAddress();
  for (const [key, values] of Object.entries(parts)) {
    view.delete(key);
    for (const value of [values].flat().filter(Boolean)) view.append(key, value);
  }
  // Back undoes a typed word at once, and not letter by letter.
  const step = typing && history.state?.typing ? "replaceState" : "pushState";
  history[step]({ typing }, "", addressOf(name, view));
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Splits a view into the parts that this ranking has, and the rest as text. */
export function check(view, ranking) {
  const titles = (entries) => entries.map((entry) => entry.title);
  const ranked = titles(ranking.entries.filter((entry) => entry.rank));
  const allowed = new Map([
    ["filter", view.getAll("filter")],
    ["family", ranking.entries.map((entry) => entry.family)],
    ["tied", ["1"]],
    ["show", ranking.suite ? ["metrics"] : []],
    ["sort", ["entry", ...shownColumns(ranking, view).map((column) => column.key)]],
    ["reverse", ["1"]],
    ["open", titles(ranking.entries)],
    ["a", ranked],
    ["b", ranked],
  ]);
  const { good = [], bad = [] } = Object.groupBy(view, ([key, value]) =>
    allowed.get(key)?.includes(value) ? "good" : "bad",
  );
  return { view: new URLSearchParams(good), unknown: bad.map((pair) => pair.join("=")) };
}

export function shownColumns(ranking, view) {
  const shown = view.get("show") === "metrics" ? "metrics" : "tasks";
  return ranking.columns.filter((column) => (column.view ?? shown) === shown);
}
