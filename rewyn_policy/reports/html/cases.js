// Draws a page of the table at a time, so that 100,000 cases stay quick. Text only ever becomes text nodes.
const PAGE = 100;
const find = (id) => document.getElementById(id);
const cases = JSON.parse(find("case-data").textContent);
const searchable = cases.map(([id, , seen, tags]) => `${id} ${seen} ${tags}`.toLowerCase());
let shown = PAGE;

function add(parent, tag, text) {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text ?? "";
  return element;
}

function draw() {
  const words = find("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const kind = find("kind").value;
  const matches = cases.filter(
    (row, n) => (!kind || row[1].includes(kind)) && words.every((word) => searchable[n].includes(word)),
  );
  find("case-rows").replaceChildren();
  for (const [id, kinds, seen, tags, texts] of matches.slice(0, shown)) {
    const row = add(find("case-rows"), "tr");
    const first = add(row, "td", texts?.length ? "" : id);
    for (const text of [kinds.join(", "), seen, tags]) add(row, "td", text);
    if (!texts?.length) continue;
    const details = add(first, "details");
    add(details, "summary", id);
    for (const [label, text] of texts) {
      add(details, "small", label);
      add(details, "pre", text);
    }
  }
  const total = matches.length.toLocaleString("en");
  find("count").textContent = matches.length > shown ? `${shown} of ${total}` : total;
  find("more").hidden = matches.length <= shown;
}

for (const kind of new Set(cases.flatMap((row) => row[1]))) add(find("kind"), "option", kind);
for (const id of ["search", "kind"]) find(id).oninput = () => ((shown = PAGE), draw());
find("more").onclick = () => ((shown += 5 * PAGE), draw());
draw();
