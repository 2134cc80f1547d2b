// Drives the HTML report that tests/cli/reports.rs makes, in the Chromium on PATH.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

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
  assert.deepEqual(await shownNames(page), ["traps", "wrong"]);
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

/** @returns {Promise<void>} */
async function main() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  try {
    const [page, url] = [await browser.newPage(), pathToFileURL(process.argv[2]).href];
    /** @type {string[]} */
    const faults = [];
    page.on("request", (request) => request.url() === url || faults.push(request.url()));
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => faults.push(message.text()));
    page.on("dialog", (dialog) => faults.push(dialog.message()));
    await page.goto(url);
    await check(page);
    assert.deepEqual(faults, []);
    process.stdout.write("all checks passed\n");
  } finally {
    await browser.close();
  }
}

main();
