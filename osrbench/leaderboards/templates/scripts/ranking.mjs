// The page of one suite or board.
import { Scatter } from "charts";
import { Compare } from "compare";
import { FAMILIES, Family, html, Terms } from "parts";
import { rowId, Table, visible } from "table";

const familiesOf = (ranking) => [...new Set(ranking.entries.map((entry) => entry.family))];

function Downloads({ ranking }) {
  const link = ([name, text]) =>
    html` <a download=${name} href="data:text/plain;charset=utf-8,${encodeURIComponent(text)}">${name}</a>`;
  const links = Object.entries(ranking.downloads).map(link);
  return links.length > 0 && html`<p class="downloads">Download: ${links}</p>`;
}

const Answer = ({ ranking }) =>
  ranking.answer.length > 0 &&
  html`<section class="answer">
    <h2>Does the Siamese network (SNN) beat its alternatives?</h2>
    ${ranking.verdict && html`<p class="verdict">${ranking.verdict}</p>`}
    <ul>${ranking.answer.map((line) => html`<li>${line}</li>`)}</ul>
    <p class="note">${ranking.columns[0].heading}: ${ranking.columns[0].meaning} Brackets hold 95% intervals.</p>
  </section>`;

function Controls({ ranking, view, change, count }) {
  const value = (key) => view.get(key) ?? "";
  const filter = ({ target }) => change({ filter: target.value }, { typing: true });
  const show = ({ target }) => change({ show: target.value, sort: "", reverse: "" });
  const tied = ({ target }) => change({ tied: target.checked && "1" });
  return html`<div class="controls">
    <input type="search" aria-label="Filter by name" placeholder="Filter by name" value=${value("filter")} onInput=${filter} />
    <select aria-label="Family" value=${value("family")} onChange=${({ target }) => change({ family: target.value })}>
      <option value="">All families</option>
      ${familiesOf(ranking).map((name) => html`<option>${name}</option>`)}
    </select>
    ${ranking.suite &&
    html`<select aria-label="Columns" value=${value("show")} onChange=${show}>
      <option value="">Columns: each task</option>
      <option value="metrics">Columns: all metrics</option>
    </select>`}
    <label><input type="checkbox" checked=${view.has("tied")} onChange=${tied} /> Tied with the best (*)</label>
    <output class="count">${count} of ${ranking.entries.length} entries</output>
  </div>`;
}

function Glossary({ ranking }) {
  const parts = {
    Columns: ranking.columns.filter((c) => c.meaning).map((c) => [c.heading, c.meaning]),
    Classes: ranking.classes,
    "Reference rows": ranking.references.map(({ title, source }) => [title, source]),
  };
  const part = ([title, terms]) =>
    terms.length > 0 && html`<section><h3>${title}</h3><${Terms} terms=${terms} /></section>`;
  return html`<h2>What the names mean</h2>
    <div class="columns">${Object.entries(parts).map(part)}</div>`;
}

export function Ranking({ children, ...page }) {
  const { ranking, view, change } = page;
  const entries = visible(ranking, view);
  const open = (entry) => {
    change({ open: [...new Set([...view.getAll("open"), entry.title])] });
    document.getElementById(rowId(entry)).focus();
  };
  return html`
    <div class="title"><h1 tabindex="-1">${ranking.title}</h1><${Downloads} ranking=${ranking} /></div>
    ${ranking.introduction.map((line) => html`<p>${line}</p>`)}
    ${!ranking.suite && ranking.classes.map(([, names]) => html`<p class="note">${names}.</p>`)}
    ${children}
    <div class="columns">
      <${Answer} ranking=${ranking} />
      <section>
        <${Scatter} ranking=${ranking} entries=${entries} onPick=${open} />
        ${familiesOf(ranking).map((name) => html`<p class="note"><${Family} name=${name} />: ${FAMILIES[name]}</p>`)}
        <div class="note"><${Terms} terms=${ranking.embedders} /></div>
      </section>
    </div>
    <h2>Ranking</h2>
    <p>
      An entry is an embedder, the network that turns an image into numbers, plus a detector, which
      decides from those numbers whether the image is new. Choose one to see what it is and how to run it.
      ${ranking.entries.some((entry) => !entry.rank) && " An entry that lacks a task has no rank."}
    </p>
    <p class="note">${ranking.reading}</p>
    <${Controls} count=${entries.length} ...${page} />
    <${Table} entries=${entries} ...${page} />
    <${Compare} ...${page} />
    <${Glossary} ranking=${ranking} />
    ${ranking.credits.length > 0 && html`<h2>Credit</h2>`}
    ${ranking.credits.map((line) => html`<p class="note">${line}</p>`)}
  `;
}
