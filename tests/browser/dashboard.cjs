// Drives the dashboard that tests/cli/serve.rs starts, through a proxy that shows it below a path.
"use strict";

const assert = require("node:assert/strict");
const http = require("node:http");
const visit = require("./browser.cjs");
const assertLegible = require("./legible.cjs");

const [server, prefix] = process.argv.slice(2);

/** @param {import("playwright-core").Page} page @returns {Promise<void>} */
async function check(page) {
  /** @param {string} name @returns {Promise<void>} */
  const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
  assert.equal(await page.locator("img, a[href^=javascript]").count(), 0);
  assert.equal(await page.locator("a[href='https://ci.example.com/7']").count(), 30);
  assert.equal(await page.locator("a[href='https://git.example.com/commit/c29']").count(), 1);
  const latestStep = page.locator("tr", { hasText: "c19..c20" }).first();
  assert.match(await latestStep.innerText(), /\+20\.\d%[^]*the code/);
  assert.equal(await latestStep.locator("td.number.bad").count(), 1);
  await assertLegible(page);

  await page.selectOption("select[name=machine]", { index: 1 });
  await page.getByRole("button", { name: "Show" }).click();
  await follow("<img src=x onerror=alert(1)>&case=a");
  await page.locator("h1", { hasText: "<img" }).waitFor();
  await follow("Changes");
  await page.locator("h1", { hasText: "Changes" }).waitFor();
  await assertLegible(page);
  await follow("a");
  await page.locator("h2", { hasText: "time-ratio" }).waitFor();
  assert.notEqual(await page.inputValue("select[name=machine]"), "");
  /** @param {number} plot @returns {Promise<number[]>} */
  const parts = (plot) =>
    Promise.all(["circle", ".band", ".failed", ".step", ".clipped"].map((part) => page.locator(".timeline").nth(plot).locator(part).count()));
  assert.deepEqual((await parts(1)).slice(0, 4), [29, 29, 1, 2]);
  assert.deepEqual((await parts(0)).slice(3), [1, 1]);
  await assertLegible(page);

  await page.locator(".timeline circle").last().click();
  await page.getByText("2 cases, 0 failed").waitFor();
  await assertLegible(page);
  await follow("Compare with the one before");
  await page.locator("h1", { hasText: "c29 against c28" }).waitFor();

  await follow("Overview");
  await page.locator("input[name=base]").last().check();
  await page.selectOption("select[name=metric]", "fuel");
  await page.getByRole("button", { name: "Compare" }).click();
  const result = await page.getByText("1 worse, 0 better, 1 same").boundingBox();
  assert.ok(result && result.y < 400);
  await assertLegible(page);
  await follow("Timeline");
  await page.locator("h2", { hasText: "a on wasmtime: fuel" }).waitFor();
}

const proxy = http.createServer((request, response) => {
  if (!request.url.startsWith(prefix)) return response.writeHead(404).end();
  http.get(`${server}/${request.url.slice(prefix.length)}`, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
});
proxy.listen(0, "127.0.0.1", () => visit(`http://127.0.0.1:${proxy.address().port}${prefix}`, check).finally(() => proxy.close()));
