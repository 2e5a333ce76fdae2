// The charts, drawn by Observable Plot. A colour always means a family of embedders.
import { html } from "parts";
import { Component } from "preact";

const colour = (entry) => `var(--${entry.family})`;
const style = { fontSize: "12px" };

/** Draws again only when its `id` changes. */
class Chart extends Component {
  shouldComponentUpdate({ id }) {
    return id !== this.props.id;
  }

  render({ label, options }) {
    const draw = (node) => node?.replaceChildren(Plot.plot({ style, grid: true, ...options }));
    return html`<div class="chart" role="img" aria-label=${label}><div aria-hidden ref=${draw} /></div>`;
  }
}

const idOf = (entries) => JSON.stringify(entries.map((entry) => entry.title));

/** The ROC and OSCR curves of one entry, or of two: the second is dashed. */
export function Curves({ ranking, entries }) {
  const chart = (set, number, [kind, across, upwards], index) => {
    const marks = entries.map((entry, second) =>
      Plot.line(
        entry.curves[number][index].map((height, at) => [ranking.shares[at], height / 10]),
        { stroke: colour(entry), strokeWidth: 2, strokeDasharray: second ? "2 5" : null },
      ),
    );
    const axis = (label) => ({ label: `${label} (%)`, domain: [0, 100], ticks: 5, labelArrow: false });
    const x = { ...axis(across), labelAnchor: "center", labelOffset: 36 };
    const options = { width: 290, height: 250, marginTop: 28, marginBottom: 42, x, y: axis(upwards), marks };
    const label = `${kind} curve, ${set}`;
    return html`<figure><figcaption>${label}</figcaption><${Chart} id=${idOf(entries)} ...${{ label, options }} /></figure>`;
  };
  const charts = ranking.sets.flatMap((set, number) =>
    ranking.kinds.map((kind, index) => chart(set, number, kind, index)),
  );
  return html`<div class="curves">${charts}</div>`;
}

/** Classifying against detecting, with a point for each entry. */
export function Scatter({ ranking, entries, onPick }) {
  const keys = ["top1", "near.auroc"];
  const [across, upwards] = keys.map((key) => ranking.columns.find((column) => column.key === key));
  const points = entries.filter((entry) => entry.rank).toReversed();
  if (!across || !upwards || !points.length) return null;
  const [x, y] = keys.map((key) => (entry) => entry.cells[key].value);
  const end = (key, name) => (entry) => entry.cells[key][name];
  const faint = { stroke: colour, strokeOpacity: 0.15 };
  const options = {
    width: Math.min(620, innerWidth - 32),
    height: 320,
    marginTop: 28,
    marginBottom: 42,
    inset: 6,
    color: { type: "identity" },
    x: { label: `Naming known classes: ${across.heading} (%)`, labelAnchor: "center", labelOffset: 36 },
    y: { label: `Noticing new ones: ${upwards.heading} (%)` },
    marks: [
      Plot.ruleY(points, { y, x1: end(across.key, "low"), x2: end(across.key, "high"), ...faint }),
      Plot.ruleX(points, { x, y1: end(upwards.key, "low"), y2: end(upwards.key, "high"), ...faint }),
      Plot.dot(points, {
        ...{ x, y, r: 4, stroke: colour, title: "title", tip: true },
        fill: (entry) => (entry.tied ? colour(entry) : "white"),
      }),
    ],
  };
  const pick = ({ target }) => target.closest("svg")?.value && onPick(target.closest("svg").value);
  const label = `${upwards.heading} against ${across.heading}. The table has the same figures.`;
  return html`<figure onClick=${pick}>
    <${Chart} id=${idOf(points)} ...${{ label, options }} />
    <figcaption class="note">
      Each point is an entry, with its 95% intervals. Filled points are tied with the best.
    </figcaption>
  </figure>`;
}
