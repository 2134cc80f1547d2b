// Sorts and filters the cases, which are all in the page already.
"use strict";

/** @param {string} id @returns {HTMLInputElement} */
const control = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

const list = control("cases");
const rows = /** @type {HTMLElement[]} */ ([...list.children]);
const names = rows.map((row) => row.querySelector(".name")?.textContent?.toLowerCase() ?? "");

function filter() {
  const [text, kind] = [control("filter").value.trim().toLowerCase(), control("show").value];
  rows.forEach((row, index) => {
    row.hidden = !names[index].includes(text) || (kind !== "" && !row.classList.contains(`${kind}-case`));
  });
  control("count").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

function sort() {
  const key = control("sort").value;
  /** @param {HTMLElement} row @returns {number} */
  const figure = (row) => Number(row.dataset[key] ?? -1);
  const sorted = document.createDocumentFragment();
  for (const row of [...rows].sort((a, b) => figure(b) - figure(a))) sorted.append(row);
  list.append(sorted);
}

control("filter").addEventListener("input", filter);
control("show").addEventListener("change", filter);
control("sort").addEventListener("change", sort);
control("controls").addEventListener("submit", (event) => event.preventDefault());
control("controls").hidden = false;
// After Back, the browser restores the controls only once this script has run.
window.addEventListener("pageshow", () => {
  if (control("sort").value !== "order") sort();
  filter();
});
filter();
