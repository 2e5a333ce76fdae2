// The ranking's table. In a suite, the tasks' columns are a heat map.
import { addressOf, shownColumns } from "address";
import { Curves } from "charts";
import { Command, Family, Help, html, Terms } from "parts";

const HEAT = d3.interpolateLab("#faf8fd", "#a58bd0");

export const rowId = (entry) => `entry-${encodeURIComponent(entry.title)}`;

/** The entries that the view keeps, in its order. The first click on a heading puts the best on top. */
export function visible(ranking, view) {
  const words = (view.get("filter") ?? "").toLowerCase().split(/\s+/);
  const kept = ranking.entries.filter((entry) => {
    const names = [entry.title, entry.family, ...entry.tags].join(" ").toLowerCase();
    const family = (view.get("family") ?? entry.family) === entry.family;
    return family && (entry.tied || !view.has("tied")) && words.every((w) => names.includes(w));
  });
  const key = view.get("sort") ?? ranking.columns[0].key;
  const direction = view.has("reverse") ? -1 : 1;
  if (key === "entry") return kept.toSorted((a, b) => direction * a.title.localeCompare(b.title));
  const { sign } = ranking.columns.find((column) => column.key === key);
  // Entries without the figure give undefined, which goes last.
  return d3.sort(kept, ({ cells }) => cells[key] && -sign * direction * cells[key].value);
}

function Heading({ column, ranking, view, change }) {
  const { key, heading, sign, meaning, board } = column;
  const sorted = (view.get("sort") ?? ranking.columns[0].key) === key;
  const reversed = sorted && view.has("reverse");
  const order = sorted ? (sign > 0 !== reversed ? "descending" : "ascending") : undefined;
  const sort = () => change({ sort: key, reverse: sorted && !reversed && "1" });
  return html`<th scope="col" class=${key === "entry" ? "entry" : column.view} aria-sort=${order}>
    <button class="sort" title=${meaning} onClick=${sort}>${heading}${column.development && "†"}</button>
    ${meaning && html`<small>${sign > 0 ? "↑" : "↓"} better <${Help} id=${encodeURIComponent(key)} term=${heading}>${meaning}<//></small>`}
    ${board && html`<small><a href=${addressOf(board)}>${column.names || `${heading} board`}</a></small>`}
  </th>`;
}

function Cell({ column, entry, shade }) {
  const cell = entry.cells[column.key];
  if (!cell) return html`<td />`;
  if (!column.board) return html`<td>${cell.text} <small>${cell.aside}</small></td>`;
  // The keyboard reaches the board through the column's heading.
  return html`<td class="heat" style=${{ background: shade(cell.value) }}>
    <a tabindex="-1" href=${addressOf(column.board, { filter: entry.title, open: entry.title })}>${cell.text}</a>
  </td>`;
}

function Details({ ranking, entry, change }) {
  const compare = () => {
    change({ a: entry.title });
    document.getElementById("compare-b").focus();
  };
  return html`<div class="details">
    <${Terms} terms=${entry.facts} />
    <${Command} text=${entry.command} />
    <p class="note">${entry.needs}</p>
    ${entry.rank && html`<${Curves} ranking=${ranking} entries=${[entry]} />`}
    ${entry.rank && ranking.entries[1]?.rank && html`<button class="button" onClick=${compare}>Compare with another entry</button>`}
  </div>`;
}

function Entry({ entry, columns, shade, ...page }) {
  const opened = page.view.getAll("open");
  const open = opened.includes(entry.title);
  const others = opened.filter((title) => title !== entry.title);
  const toggle = () => page.change({ open: open ? others : [...others, entry.title] });
  return html`<tbody>
    <tr>
      <td class="rank">${entry.rank}${entry.tied && "*"}</td>
      <th scope="row" class="entry">
        <button id=${rowId(entry)} aria-expanded=${open} onClick=${toggle}>${entry.title}</button>
        <small><${Family} name=${entry.family} />, ${entry.tags.join(", ")}</small>
      </th>
      ${columns.map((column) => html`<${Cell} ...${{ column, entry, shade }} />`)}
    </tr>
    ${open && html`<tr><td colspan=${columns.length + 2}><${Details} entry=${entry} ...${page} /></td></tr>`}
  </tbody>`;
}

function Groups({ columns }) {
  const groups = [...Map.groupBy(columns, (column) => column.group || "")];
  if (groups.length < 2) return null;
  const cell = ([name, members]) =>
    name
      ? html`<th scope="colgroup" colspan=${members.length}>${name}</th>`
      : html`<td colspan=${members.length} />`;
  return html`<tr class="groups"><td colspan="2" />${groups.map(cell)}</tr>`;
}

export function Table({ entries, ...page }) {
  const { ranking } = page;
  const columns = shownColumns(ranking, page.view);
  const tasks = columns.filter((column) => column.board);
  const range = d3.extent(ranking.entries.flatMap((e) => tasks.map((task) => e.cells[task.key]?.value)));
  if (ranking.columns[0].sign < 0) range.reverse();
  const shade = d3.scaleSequential(range, HEAT);
  const headings = [{ key: "entry", heading: "Entry", sign: -1 }, ...columns];
  return html`
    ${tasks.length > 0 &&
    html`<p class="note">
      A task holds one or more classes out of training. Its column gives the ${ranking.columns[0].heading} on it, shaded
      from ${range[0].toFixed(1)} <span class="ramp" style=${{ background: `linear-gradient(90deg, ${HEAT(0)}, ${HEAT(1)})` }} /> ${range[1].toFixed(1)}, and leads to
      its board. ${tasks.some((task) => task.development) && "A † marks the tasks that methods may be tuned on."}
    </p>`}
    <div class="scroll" tabindex="0" role="region" aria-label="Ranking">
      <table class="ranking">
        <thead>
          <${Groups} columns=${columns} />
          <tr>
            <th scope="col" class="rank">Rank <small><${Help} id="rank" term="Rank">${ranking.reading}<//></small></th>
            ${headings.map((column) => html`<${Heading} key=${column.key} column=${column} ...${page} />`)}
          </tr>
        </thead>
        ${entries.map((entry) => html`<${Entry} key=${entry.title} ...${{ entry, columns, shade }} ...${page} />`)}
        <tfoot>
          ${ranking.references.map((entry) => html`<tr>
            <td class="rank" /><th scope="row" class="entry">${entry.title} <small>for reference</small></th>
            ${columns.map((column) => html`<${Cell} ...${{ column, entry }} />`)}
          </tr>`)}
        </tfoot>
      </table>
    </div>
  `;
}
