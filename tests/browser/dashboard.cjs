// Drives the dashboard that tests/cli/serve.rs starts.
"use strict";

const assert = require("node:assert/strict");
const visit = require("./browser.cjs");

visit(process.argv[2], async (page) => {
  /** @param {string} name @returns {Promise<void>} */
  const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
  assert.equal(await page.locator("img, a[href^=javascript]").count(), 0);
  assert.equal(await page.locator("a[href='https://ci.example.com/7']").count(), 30);
  assert.equal(await page.locator("a[href='https://git.example.com/commit/c29']").count(), 1);

  await follow("<img src=x onerror=alert(1)>&case=a");
  await page.locator("h1", { hasText: "<img" }).waitFor();
  await follow("Changes");
  await follow("a");
  await page.locator(".timeline").waitFor();
  const counts = ["circle", ".band", ".failed", ".step"].map((part) => page.locator(`.timeline ${part}`).count());
  assert.deepEqual(await Promise.all(counts), [29, 29, 1, 2]);
  await page.locator(".timeline circle").last().click();
  await page.getByText("2 cases, 0 failed").waitFor();

  await follow("Run sets");
  await page.locator("input[name=base]").last().check();
  await page.selectOption("select[name=metric]", "fuel");
  await page.getByRole("button", { name: "Compare" }).click();
  await page.getByText("1 worse, 0 better, 1 same").waitFor();
});
