// Drives the flame graph of a recursion 100 deep, which tests/cli/reports.rs makes.
"use strict";

const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const visit = require("./browser.cjs");

/** @param {import("playwright-core").Page} page @returns {Promise<void>} */
async function check(page) {
  const graph = page.locator(".flame.compared");
  assert.equal(await graph.locator("span[title^='deep:']").count(), 100);
  const [leaf, whole] = [graph.locator("span[title^='planted:']"), await graph.locator(".frames").boundingBox()];
  assert.match(await leaf.getAttribute("style"), /--bad/);
  await graph.locator("input").fill("DEEP");
  assert.equal(await graph.locator(".found").count(), 100);
  assert.match(await graph.locator("output").innerText(), /^\d\d\.\d% of the samples/);
  assert.ok((await leaf.boundingBox()).width < whole.width - 2);
  await leaf.click();
  assert.ok((await leaf.boundingBox()).width > whole.width - 2);
}

visit(pathToFileURL(process.argv[2]).href, check);
