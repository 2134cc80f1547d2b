// Drives the dashboard on the history of several machines that tests/cli/history.rs makes up.
"use strict";

const assert = require("node:assert/strict");
const visit = require("./browser.cjs");
const assertLegible = require("./legible.cjs");

/** @param {import("playwright-core").Page} page @returns {Promise<void>} */
async function check(page) {
  /** @param {string} name @returns {Promise<void>} */
  const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
  /** @param {string} side @returns {Promise<string>} */
  const chosen = (side) => page.locator("tr", { has: page.locator(`input[name=${side}]:checked`) }).innerText();
  assert.match(await page.locator("table").first().innerText(), /simd\s+\+201\.0%[^]*m3\s+default\s+\+4\d\.\d%\s+c07\.\.c09/);
  assert.doesNotMatch(await page.locator("body").innerText(), /has failed cases|`/);
  assert.equal(await page.locator(".names a", { hasText: "b" }).count(), 2);
  assert.match((await chosen("base")) + (await chosen("head")), /c28\s+main[^]*c29\s+main/);
  await assertLegible(page);

  await follow("a");
  await page.locator("h2", { hasText: "simd" }).first().waitFor();
  await follow("Overview");
  assert.equal(await page.inputValue("select[name=config]"), "");

  await page.locator("tr", { hasText: "c28" }).filter({ hasText: "m1" }).locator("input[name=base]").check();
  await page.locator("tr", { hasText: "c29" }).filter({ hasText: "m2" }).locator("input[name=head]").check();
  await page.getByRole("button", { name: "Compare" }).click();
  await page.locator("#summary pre:visible", { hasText: "machine" }).first().waitFor();

  await follow("Overview");
  for (const [branch, shown] of [["broken", "has failed cases: 1"], ["no branch", "too few points"]]) {
    await page.selectOption("select[name=branch]", branch);
    await page.getByRole("button", { name: "Show" }).click();
    await page.locator("code", { hasText: branch }).waitFor();
    await page.getByText(shown).waitFor();
  }
  await follow("a");
  await page.locator("h2", { hasText: "no branch" }).first().waitFor();
}

visit(`${process.argv[2]}/`, check);
