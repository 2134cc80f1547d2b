// Drives the HTML report that tests/cli/reports.rs makes.
"use strict";

const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const visit = require("./browser.cjs");

/** @param {import("playwright-core").Page} page @returns {Promise<string[]>} */
const shownNames = (page) => page.locator(".case:not([hidden]) .name").allTextContents();

/** @param {import("playwright-core").Page} page @returns {Promise<void>} */
async function check(page) {
  assert.equal((await shownNames(page)).length, 1000);
  assert.equal(await page.locator("img").count(), 0);
  assert.match(await page.locator("#summary").innerText(), /1000 cases, 2 failed[^]*<img src=x/);

  await page.selectOption("#sort", "ratio");
  assert.match((await shownNames(page))[0], /^copy\/500/);
  await page.selectOption("#show", "bad");
  const bad = async () => (await shownNames(page)).map((name) => name.replace(" ⚠", "")).sort();
  assert.deepEqual(await bad(), ["copy/007", "copy/500", "traps", "wrong"]);
  await page.goto("about:blank");
  await page.goBack();
  const isFiltered = (await page.inputValue("#show")) === "bad";
  await page.getByText(`${isFiltered ? 4 : 1000} of 1000`).waitFor();
  await page.selectOption("#show", "");
  await page.fill("#filter", "SUM");
  assert.equal(await page.locator("#count").innerText(), "1 of 1000");
  assert.equal(await page.locator(".case:visible").count(), 1);
  await page.locator(".case:visible summary").click();
  assert.equal(await page.locator(".case[open] figure:visible").count(), 3);

  const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.setViewportSize({ width: 360, height: 700 });
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360);
}

visit(pathToFileURL(process.argv[2]).href, check);
