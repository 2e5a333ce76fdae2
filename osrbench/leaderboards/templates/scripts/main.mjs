// Finds the ranking that the address names, loads it if need be, and draws the page.
import { addressOf, change, check, readAddress } from "address";
import { html } from "parts";
import { render } from "preact";
import { Ranking } from "ranking";

const isWithin = (name, suite) => name.startsWith(`${suite}/`);

/** A row of links for the outermost rankings, and one for the members of each suite on the way. */
function Navigation({ listed, name }) {
  const around = (each) => listed.map(({ name }) => name).filter((suite) => isWithin(each.name, suite));
  const parentOf = (each) => d3.greatest(around(each), (suite) => suite.length) ?? "";
  const rows = d3
    .sort(Map.groupBy(listed, parentOf), ([suite]) => suite.length)
    .filter(([suite]) => !suite || suite === name || isWithin(name, suite));
  const link = (suite, each) => {
    const current = each.name === name ? "page" : isWithin(name, each.name) ? "true" : undefined;
    const text = suite ? each.name.slice(suite.length + 1) : each.title;
    return html`<a href=${addressOf(each.name)} aria-current=${current} title=${each.title}>${text}</a>`;
  };
  const row = ([suite, members]) =>
    html`<div>${(suite ? d3.sort(members, (each) => each.name) : members).map((each) => link(suite, each))}</div>`;
  return html`<nav class="boards" aria-label="Suites and boards">${rows.map(row)}</nav>`;
}

const Introduction = () => html`<p class="lead">
  <b>Open-set recognition</b> asks a model to name the classes that it was trained on, and to say
  “new” to everything else. It is tested on <b>near</b> unknowns, which are classes of the same
  dataset held out of training, and on <b>far</b> ones, which are images of something else. Every
  figure here is computed from the records of real runs.
</p>`;

const Alert = ({ children }) => html`<p class="alert" role="alert">${children}</p>`;

/** By a script element, which a page may use even when it is opened as a file. */
function load(file) {
  return new Promise((onload) => {
    document.head.append(Object.assign(document.createElement("script"), { src: file, onload, onerror: onload }));
  });
}

function content(name, found, ranking, asked) {
  if (!ranking) {
    return html`<h1 tabindex="-1">Not found</h1>
      <${Alert}>
        ${found ? `The file ${found.file} is missing. Keep this page with its folders.` : `There is no suite or board “${name}” here. Choose one above.`}
      <//>`;
  }
  const { view, unknown } = check(asked, ranking);
  return html`<${Ranking} key=${name} ...${{ ranking, view }} change=${change.bind(null, name)}>
    ${unknown.length > 0 && html`<${Alert}>This ranking has no ${unknown.join(", ")}, so that part of the address is ignored.<//>`}
  <//>`;
}

/** `listed` names every ranking, the largest first. `rankings` holds those that are loaded. */
export function start(listed, rankings) {
  let shown;
  async function draw() {
    const { hash } = location;
    const address = readAddress();
    const name = address.name || listed[0].name;
    const found = listed.find((each) => each.name === name);
    if (found && !rankings.has(name)) await load(found.file);
    if (hash !== location.hash) return;
    document.title = `${found?.title ?? "Not found"} - osrbench`;
    const page = html`<${Navigation} ...${{ listed, name }} />
      <main>
        ${name === listed[0].name && html`<${Introduction} />`}
        ${content(name, found, rankings.get(name), address.view)}
      </main>`;
    render(page, document.getElementById("site"));
    if (shown && shown !== name) document.querySelector("h1").focus();
    shown = name;
  }
  addEventListener("popstate", draw);
  draw();
}
