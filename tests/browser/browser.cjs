// Opens a page in the Chromium on PATH, and fails on any error, dialog or request to elsewhere.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

/**
 * @param {string} url
 * @param {(page: import("playwright-core").Page) => Promise<void>} check
 * @returns {Promise<void>}
 */
module.exports = async function visit(url, check) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  try {
    const page = await browser.newPage();
    /** @type {string[]} */
    const faults = [];
    page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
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
};
