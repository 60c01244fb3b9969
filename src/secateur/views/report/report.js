"use strict";
// Users' text enters the page only as text nodes, so that it is never read as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const folded = new Set();
const fittedStop = data.stops.findIndex((stop) => stop.isModel);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS(byId("curve").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  byId("curve").append(made);
  return made;
}

const { curve } = data;
const mostLeaves = Math.max(curve.leaves[0], data.stops.at(-1).leaves, 2);
const xOf = (leaves) => 76 + (530 * Math.log(leaves)) / Math.log(mostLeaves);
const yOf = (loss) => 212 - (184 * loss) / curve.ticks.at(-1)[0];

function drawCurve() {
  for (const [loss, text] of curve.ticks) {
    shape("line", { class: "grid", x1: 76, x2: 606, y1: yOf(loss), y2: yOf(loss) });
    shape("text", { x: 68, y: yOf(loss) + 4, "text-anchor": "end" }, text);
  }
  for (let power = 1; power <= mostLeaves; power *= 10) {
    for (const leaves of mostLeaves < 2000 ? [power, 2 * power, 5 * power] : [power]) {
      if (leaves > mostLeaves) break;
      shape("text", { x: xOf(leaves), y: 229, "text-anchor": "middle" }, leaves.toLocaleString("en"));
    }
  }
  shape("text", { x: 341, y: 247, "text-anchor": "middle" }, "leaves");
  const key = curve.loss ? "cross-validated ± 1 se, and training (dashed)" : "training";
  shape("text", { x: 76, y: 14 }, `${data.riskName}: ${key}`);
  const points = (losses) => losses.map((loss, i) => `${xOf(curve.leaves[i])},${yOf(loss)}`);
  shape("polyline", { class: "training", points: points(curve.training).join(" ") });
  if (curve.loss) {
    const edge = (sign) => points(curve.loss.map((loss, i) => loss + sign * curve.se[i]));
    shape("polygon", { class: "band", points: [...edge(1), ...edge(-1).reverse()].join(" ") });
    shape("polyline", { class: "validated", points: points(curve.loss).join(" ") });
  }
  shape("circle", { id: "point", r: 6 });
}

function foldButton(node) {
  const button = element("button", { type: "button", className: "fold", id: `fold-${node.id}` });
  button.setAttribute("aria-expanded", !folded.has(node.id));
  button.setAttribute("aria-label", `Branch ${node.id}`);
  button.addEventListener("click", () => {
    if (!folded.delete(node.id)) folded.add(node.id);
    show();
    byId(button.id).focus();
  });
  return button;
}

function treeRow(node, isSplit) {
  const way = element(
    "div",
    { className: "way" },
    isSplit ? foldButton(node) : element("span", { className: "fold" }),
    element("span", { className: "number" }, `[${node.id}]`),
    element("span", {}, node.condition),
  );
  way.style.marginLeft = `${1.2 * Math.min(node.depth, 24)}em`;
  const fill = element("div", {});
  fill.style.width = `${100 * node.bar}%`;
  return element(
    "tr",
    {},
    element("td", {}, way),
    element("td", { className: isSplit ? "quiet" : "prediction" }, node.prediction),
    element("td", {}, element("div", { className: "bar" }, fill)),
    element("td", { className: "quiet" }, node.evidence),
  );
}

function ruleRow(node) {
  return element(
    "tr",
    {},
    element("td", { className: "number" }, `[${node.id}]`),
    element("td", {}, node.rule),
    element("td", { className: "prediction" }, node.prediction),
    element("td", { className: "quiet" }, node.evidence),
  );
}

function show() {
  const stop = data.stops[byId("slider").value];
  const listed = stop.splits && new Set(stop.splits);
  const split = new Set([-1]);
  const open = new Set([-1]);
  const treeRows = [];
  const ruleRows = [];
  for (const node of data.nodes) {
    if (!split.has(node.parent)) continue;
    const isSplit = listed ? listed.has(node.id) : node.entry > stop.entry;
    if (isSplit) split.add(node.id);
    else ruleRows.push(ruleRow(node));
    if (!open.has(node.parent)) continue;
    if (!folded.has(node.id)) open.add(node.id);
    treeRows.push(treeRow(node, isSplit));
  }
  byId("tree").tBodies[0].replaceChildren(...treeRows);
  byId("rules").tBodies[0].replaceChildren(...ruleRows);

  const size = `${stop.leaves.toLocaleString("en")} ${stop.leaves === 1 ? "leaf" : "leaves"}`;
  byId("size").textContent = stop.isModel ? `${size}: the fitted tree` : size;
  byId("slider").setAttribute("aria-valuetext", byId("size").textContent);
  byId("facts").replaceChildren(
    ...stop.facts.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );
  byId("note").textContent = [stop.note, data.reach].filter(Boolean).join(" ");
  byId("point").setAttribute("cx", xOf(stop.leaves));
  byId("point").setAttribute("cy", yOf(stop.loss));
}

function showFitted() {
  byId("slider").value = fittedStop;
  show();
}

function drawSection({ title, note, rows: [headings, ...rows] }) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const body = element("tbody", {}, ...rows.map((cells) => row("td", cells)));
  byId("sections").append(
    element("h2", {}, title),
    element("p", { className: "quiet" }, note),
    element("table", {}, element("thead", {}, row("th", headings)), body),
  );
}

document.title = `${data.title}: decision tree`;
byId("title").textContent = data.title;
byId("summary").textContent = data.summary;
byId("slider").max = data.stops.length - 1;
byId("slider").addEventListener("input", show);
byId("reset").addEventListener("click", showFitted);
drawCurve();
data.sections.forEach(drawSection);
showFitted();
