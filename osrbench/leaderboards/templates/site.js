const boards = [...document.querySelectorAll("article")];
const links = [...document.querySelectorAll("nav a")];

function showBoard() {
  const chosen = Math.max(0, links.findIndex((link) => link.hash === location.hash));
  boards.forEach((board, number) => {
    board.hidden = number !== chosen;
    links[number].ariaCurrent = number === chosen ? "page" : null;
  });
}

function expand(entry, open) {
  entry.querySelector("button").ariaExpanded = open;
  entry.rows[1].hidden = !open;
}

function sortBy(table, entries, header) {
  const first = header.matches(".number") ? "descending" : "ascending";
  const order = { ascending: "descending", descending: "ascending" }[header.ariaSort] ?? first;
  for (const other of table.tHead.rows[0].cells) other.ariaSort = other === header ? order : null;
  const sign = order === "ascending" ? 1 : -1;
  const sorted = [...entries].sort((...pair) => {
    const [a, b] = pair.map((entry) => entry.rows[0].cells[header.cellIndex]);
    if (!("value" in a.dataset)) return sign * a.textContent.localeCompare(b.textContent);
    const missing = !a.dataset.value - !b.dataset.value; // these go last, in either order
    return missing || sign * (a.dataset.value - b.dataset.value);
  });
  table.tFoot.before(...sorted);
}

function filter(board, entries) {
  const { text, family, tied } = board.querySelector("form").elements;
  const words = text.value.toLowerCase().split(/\s+/);
  for (const entry of entries) {
    const cells = [...entry.rows[0].cells].filter((cell) => !("value" in cell.dataset));
    const names = cells.map((cell) => cell.textContent.toLowerCase()).join(" ");
    const shown =
      words.every((word) => names.includes(word)) &&
      ["", entry.dataset.family].includes(family.value) &&
      (!tied.checked || entry.matches(".tied"));
    for (const part of board.querySelectorAll(`[data-entry="${entry.dataset.entry}"]`)) {
      part.toggleAttribute("hidden", !shown);
    }
  }
  const count = entries.filter((entry) => !entry.hidden).length;
  board.querySelector("output").value = `${count} of ${entries.length} entries`;
}

for (const board of boards) {
  const table = board.querySelector(".ranking");
  const entries = [...table.tBodies];
  const form = board.querySelector("form");
  form.oninput = () => filter(board, entries);
  form.onsubmit = (event) => event.preventDefault();
  filter(board, entries);
  for (const header of table.tHead.rows[0].cells) {
    header.onclick = () => sortBy(table, entries, header);
  }
  for (const entry of entries) {
    entry.querySelector("button").onclick = () => expand(entry, entry.rows[1].hidden);
  }
  for (const point of board.querySelectorAll(".scatter g")) {
    point.onclick = () => {
      const entry = entries[point.dataset.entry - 1];
      expand(entry, true);
      entry.scrollIntoView({ block: "center" });
    };
  }
}
addEventListener("hashchange", showBoard);
showBoard();
