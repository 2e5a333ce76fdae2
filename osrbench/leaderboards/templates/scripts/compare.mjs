// Any two entries side by side, with their paired difference.
import { Curves } from "charts";
import { Command, html } from "parts";

const roundsOf = (entry) =>
  new Float32Array(Uint8Array.from(atob(entry.rounds), (letter) => letter.charCodeAt(0)).buffer);

const signed = (points) => {
  const text = points.toFixed(1).replace("-0.0", "0.0");
  return text.startsWith("-") ? text : `+${text}`;
};

/** Each round drew the same samples for both entries, so the rounds can be subtracted. */
function paired(first, second) {
  const others = roundsOf(second);
  const [value, ...rounds] = Array.from(roundsOf(first), (round, at) => 100 * (round - others[at]));
  return { value, low: d3.quantile(rounds, 0.025), high: d3.quantile(rounds, 0.975) };
}

function Verdict({ column, pair }) {
  const { value, low, high } = paired(...pair);
  const lead = column.sign * ((low > 0) - (high < 0));
  return html`<p class="verdict" role="status">
    A ${["is behind", "cannot be told from", "is ahead of"][lead + 1]} B in ${column.heading}:
    ${" "}${signed(value)} (${signed(low)} to ${signed(high)}) points.
  </p>`;
}

function Figures({ columns, pair }) {
  const row = ({ key, heading, sign }) => {
    const [a, b] = pair.map((entry) => entry.cells[key]);
    return html`<tr>
      <th scope="row">${heading} ${sign > 0 ? "↑" : "↓"}</th>
      <td>${a.text}</td><td>${b.text}</td><td>${signed(a.value - b.value)}</td>
    </tr>`;
  };
  return html`<table class="pair">
    <tr>${["Figure", "A", "B", "A less B"].map((title) => html`<th scope="col">${title}</th>`)}</tr>
    ${columns.map(row)}
  </table>`;
}

export function Compare({ ranking, view, change }) {
  const ranked = ranking.entries.filter((entry) => entry.rank);
  if (ranked.length < 2) return null;
  const usual = [...new Set([...ranking.pair, ...ranked.map((entry) => entry.title)])];
  const a = view.get("a") ?? usual[0];
  const chosen = { a, b: view.get("b") ?? usual.find((title) => title !== a) };
  const pair = Object.values(chosen).map((title) => ranked.find((entry) => entry.title === title));
  const choice = ([key, title], second) => html`<label>
    ${key.toUpperCase()} (${second ? "dotted" : "solid"} line)${" "}
    <select id="compare-${key}" value=${title} onChange=${(e) => change({ ...chosen, [key]: e.target.value })}>
      ${ranked.map((entry) => html`<option value=${entry.title}>${entry.rank}. ${entry.title}</option>`)}
    </select>
  </label>`;
  const words = ["osrbench compare", ...pair.map((entry) => entry.argument), ranking.compare];
  return html`<section class="compare">
    <h2>Compare two entries</h2>
    <div class="controls">${Object.entries(chosen).map(choice)}</div>
    <${Verdict} column=${ranking.columns[0]} pair=${pair} />
    <div class="beside">
      <${Figures} columns=${ranking.columns.filter((column) => column.view !== "tasks")} pair=${pair} />
      <${Curves} ranking=${ranking} entries=${pair} />
    </div>
    <p class="note">
      The 95% interval is paired: both entries are measured on the same resampled data. This command
      gives one for every figure. Run it in ${ranking.folder}.
    </p>
    <${Command} text=${words.join(" ").trim()} />
  </section>`;
}
