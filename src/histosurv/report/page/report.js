"use strict";

const collator = new Intl.Collator("en", { numeric: true });

// A cell's leading number: "<0.001" and "0.67 (0.50–0.90)" sort by it. Null for an empty cell.
function sortKey(cell, numeric) {
  const text = cell.textContent;
  if (!numeric) return text || null;
  const value = parseFloat(text.replace("<", "").replace("∞", "Infinity"));
  if (Number.isNaN(value)) return null;
  return text.startsWith("<") ? value / 2 : value;
}

function sortBy(table, header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const numeric = header.classList.contains("n");
  const compare = numeric ? (a, b) => a - b : collator.compare;
  const body = table.tBodies[0];
  const keyed = [...body.rows].map((row) => [sortKey(row.cells[header.cellIndex], numeric), row]);
  // What was not measured is neither low nor high, so it goes last in both directions.
  keyed.sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b)));
  body.replaceChildren(...keyed.map(([, row]) => row));
  table.dispatchEvent(new Event("sorted"));
}

function setUpGallery(gallery) {
  const table = gallery.querySelector("table");
  const rows = [...table.tBodies[0].rows];
  const cards = new Map([...gallery.querySelectorAll(".cards figure")].map((card) => [rows[card.dataset.row], card]));
  const words = rows.map((row) => [...row.cells].map((cell) => cell.textContent.toLowerCase()).join("\n"));

  gallery.querySelector("input").addEventListener("input", ({ target }) => {
    const wanted = target.value.trim().toLowerCase();
    rows.forEach((row, index) => {
      row.hidden = !words[index].includes(wanted);
      if (cards.has(row)) cards.get(row).hidden = row.hidden;
    });
    gallery.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  });
  if (!cards.size) return;

  const grid = gallery.querySelector(".cards");
  table.addEventListener("sorted", () => {
    grid.replaceChildren(...[...table.tBodies[0].rows].flatMap((row) => cards.get(row) ?? []));
  });
  grid.addEventListener("click", ({ target }) => {
    const card = target.closest("button")?.parentNode;
    if (!card) return;
    const parts = [...card.querySelectorAll("img, figcaption")].map((part) => part.cloneNode(true));
    gallery.querySelector(".enlarged").replaceChildren(...parts);
    gallery.querySelector("dialog").showModal();
  });
}

function points(axis, field) {
  if (axis.kind === "levels") return axis.ticks[field.selectedIndex].points;
  const value = field.valueAsNumber;
  return axis.intercept + axis.slope * (axis.log2_offset === null ? value : Math.log2(value + axis.log2_offset));
}

function caution(axis, field) {
  if (!Number.isFinite(points(axis, field))) return `${axis.variable} needs a valid number.`;
  if (field.valueAsNumber < axis.min || field.valueAsNumber > axis.max) {
    return `${axis.variable} is outside the range that the model learned from.`;
  }
  return "";
}

function setUpCalculator(form) {
  const model = JSON.parse(form.dataset.model);
  const fields = form.querySelectorAll("input, select");
  const [totalOutput, ...outputs] = form.querySelectorAll("output");
  const warning = form.querySelector(".warning");

  function update() {
    const total = model.axes.reduce((sum, axis, index) => sum + points(axis, fields[index]), 0);
    const known = Number.isFinite(total);
    totalOutput.value = known ? total.toFixed(1) : "–";
    model.scales.forEach((scale, index) => {
      const survival = Math.exp(-scale.cumulative_hazard * Math.exp(model.risk_per_point * total));
      outputs[index].value = known ? `${(100 * survival).toFixed(1)}%` : "–";
      outputs[index].title = known ? survival : "";
    });
    warning.textContent = model.axes.map((axis, index) => caution(axis, fields[index])).join(" ").trim();
    warning.hidden = !warning.textContent;
  }

  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  update();
}

for (const button of document.querySelectorAll(".sortable th button")) {
  button.addEventListener("click", () => sortBy(button.closest("table"), button.parentNode));
}
document.querySelectorAll(".gallery").forEach(setUpGallery);
document.querySelectorAll(".calculator").forEach(setUpCalculator);
