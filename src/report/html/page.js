// Sorts and filters the cases, and zooms and searches the flame graphs. All is in the page already.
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

/** @param {Element} graph */
function enliven(graph) {
  const [tools, box] = /** @type {HTMLElement[]} */ ([".controls", ".frames"].map((part) => graph.querySelector(part)));
  const frames = /** @type {HTMLElement[]} */ ([...box.children]);
  /** @param {HTMLElement} frame @returns {number[]} */
  const extent = (frame) => ["--start", "--width"].map((name) => Number(frame.style.getPropertyValue(name)));
  box.addEventListener("click", ({ target }) => {
    const [start, width] = target === box ? [0, 1] : extent(/** @type {HTMLElement} */ (target));
    box.style.setProperty("--from", String(start));
    box.style.setProperty("--shown", String(width));
  });
  tools.addEventListener("input", ({ target }) => {
    const text = /** @type {HTMLInputElement} */ (target).value.trim().toLowerCase();
    const found = frames.filter((frame) => frame.classList.toggle("found", text !== "" && Boolean(frame.textContent?.toLowerCase().includes(text))));
    // A frame below another that was found counts only once.
    let [share, end] = [0, 0];
    for (const [start, width] of found.map(extent).sort((a, b) => a[0] - b[0])) {
      share += Math.max(0, start + width - Math.max(start, end));
      end = Math.max(end, start + width);
    }
    /** @type {HTMLOutputElement} */ (tools.querySelector("output")).value = text && `${(100 * share).toFixed(1)}% of the samples`;
  });
  tools.hidden = false;
}

document.querySelectorAll(".flame").forEach(enliven);
