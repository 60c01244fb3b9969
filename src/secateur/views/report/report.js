"use strict";
// The page is whole without this. It folds branches, marks a case's leaf, and shows other sizes.
// Users' text is only ever copied as text, so that it is never read as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const rowsOf = (tree) => [...tree.querySelectorAll("[data-node]")];

function showFolds(tree) {
  const open = new Set(["-1"]);
  for (const row of rowsOf(tree)) {
    const isShown = open.has(row.dataset.parent);
    row.classList.toggle("folded", !isShown);
    if (isShown && row.querySelector(".fold").ariaExpanded === "true") open.add(row.dataset.node);
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".fold")) {
    target.ariaExpanded = target.ariaExpanded !== "true";
    showFolds(target.closest(".tree"));
  }
  if (target.matches(".more")) target.parentElement.parentElement.classList.add("open");
});

// A field's value as the model holds it: a number, a level's place, days or microseconds.
function valueOf(field) {
  if (field.value === "") return null;
  const number = field.valueAsNumber ?? Number(field.value);
  const value = { date: number / 864e5, "datetime-local": number * 1000 }[field.type] ?? number;
  const isCode = data.case.blanks[field.name].some(([first, last]) => first <= value && value <= last);
  return isCode ? null : value;
}

function meets({ column, missing, levels, negated, values, low, high }) {
  const value = valueOf(byId("case").elements.namedItem(String(column)));
  if (value === null) return missing;
  if (levels) return levels.includes(value) !== negated;
  return values && (low === null || value > low) && (high === null || value <= high);
}

const passes = (test) => meets(test) || (test.undecided && meets(test.undecided) && passes(test.otherwise));

function showCase() {
  let reached = "-1";
  const isEntered = [...byId("case").elements].some((field) => field.value !== "");
  for (const row of rowsOf(byId("tree"))) {
    const { node, parent } = row.dataset;
    if (parent === reached && (node === "0" || passes(data.case.tests[node]))) reached = node;
    row.classList.toggle("reached", isEntered && reached === node);
  }
  const leaf = byId("tree").querySelector(`[data-node="${reached}"]`);
  const [answer, facts] = [".answer", ".facts"].map((name) => leaf.querySelector(name).textContent);
  const opening = isEntered ? "Leaf" : "With every field blank, leaf";
  byId("result").textContent = `${opening} [${reached}]: ${data.case.statistic}${answer} (${facts})`;
}

function showSize() {
  const stop = data.stops[byId("slider").value];
  byId("size").textContent = byId("slider").ariaValueText = stop.name;
  byId("facts").replaceChildren(
    ...stop.facts.flat().map((textContent, at) => Object.assign(document.createElement(at % 2 ? "dd" : "dt"), { textContent })),
  );
  byId("point").setAttribute("cx", stop.at[0]);
  byId("point").setAttribute("cy", stop.at[1]);
  if (!byId("other")) return;
  byId("other").hidden = Boolean(stop.isShipped);
  byId("other-name").textContent = `Not the shipped tree: the best of ${stop.name}, on the training rows`;
  const rows = rowsOf(byId("other-tree"));
  for (const row of rows) {
    const node = Number(row.dataset.node);
    row.hidden = stop.nodes ? !stop.nodes.includes(node) : node >= 2 * stop.leaves - 1;
  }
  const parents = new Set(rows.filter((row) => !row.hidden).map((row) => row.dataset.parent));
  for (const row of rows) row.classList.toggle("leaf", !parents.has(row.dataset.node));
}

function showShipped() {
  byId("slider").value = data.stops.findIndex((stop) => stop.isShipped);
  showSize();
}

byId("slider").addEventListener("input", showSize);
byId("reset").addEventListener("click", showShipped);
byId("case")?.addEventListener("input", showCase);
byId("case")?.addEventListener("submit", (event) => event.preventDefault());
showShipped();
// A browser may put back its fields' values after the script has run, as on going back.
addEventListener("pageshow", () => {
  showSize();
  if (data.case) showCase();
});
