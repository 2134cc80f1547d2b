// Asserts that no text on a page is tiny, cut off or covered, on a laptop and on a phone.
"use strict";

const assert = require("node:assert/strict");

/** Runs in the page. @returns {string[]} */
function faults() {
  document.querySelectorAll("details").forEach((own) => (own.open = true));
  // Cases that are off screen are not laid out otherwise.
  document.querySelectorAll(".case").forEach((own) => (own.style.contentVisibility = "visible"));
  window.scrollTo(0, 0);
  const texts = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const { parentElement: parent, textContent: text } = walker.currentNode;
    // A flame graph's frames are as wide as their time, and have their whole name as a title. Source scrolls.
    if (!text.trim() || parent.closest("script, select, title, .frames, .source")) continue;
    const range = document.createRange();
    range.selectNodeContents(walker.currentNode);
    texts.push(...[...range.getClientRects()].filter((box) => box.width > 0).map((box) => ({ text, box })));
  }
  const overlap = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
  const bars = [...document.querySelectorAll("path.bars")].map((own) => ({ text: "bars", box: own.getBoundingClientRect() }));
  const edge = Math.min(document.documentElement.clientWidth, document.body.getBoundingClientRect().right);
  const controls = [...document.querySelectorAll("select, button, input")].filter((control) => control.offsetParent && innerWidth < 400);
  if (controls.some((control) => control.offsetHeight < 44)) return ["a control is too small to tap"];
  return texts.flatMap(({ text, box }, index) => [
    ...(box.left < 0 || box.right > edge ? [`"${text}" is cut off`] : []),
    ...(box.height < 10 ? [`"${text}" is tiny`] : []),
    ...[...texts.slice(0, index), ...bars].filter((other) => overlap(box, other.box)).map((other) => `"${text}" meets "${other.text}"`),
  ]);
}

/** @param {import("playwright-core").Page} page @returns {Promise<void>} */
module.exports = async function assertLegible(page) {
  for (const width of [360, 1280]) {
    await page.setViewportSize({ width, height: 720 });
    assert.deepEqual(await page.evaluate(faults), [], `${page.url()} at ${width} px`);
  }
};
