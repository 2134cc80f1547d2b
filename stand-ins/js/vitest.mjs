// Stands in for Vitest's benchmarks: `bench` up to version 4, and the fixture of that name after it.

import { expect } from "./expect.mjs";
import { Unsupported, anyResult, offerAndWait } from "./registry.mjs";
import { Bench, Task, benchmarkOf } from "./tinybench.mjs";

export { expect };

/**
 * @typedef {object} Item A suite, a benchmark or a test.
 * @property {string} kind
 * @property {any[]} path
 * @property {any} fn
 * @property {Record<string, any>} options
 * @property {boolean} isOnly
 * @property {Item[]} items
 * @property {Record<string, (() => any)[]>} hooks
 */

/** @param {Partial<Item>} parts @returns {Item} */
const item = (parts) => ({ kind: "suite", path: [], fn() {}, options: {}, isOnly: false, items: [], hooks: { all: [], each: [], after: [] }, ...parts });
const file = item({});
let current = file;

/** @param {any} name @param {any[]} values @param {number} index */
function title(name, values, index) {
  const left = [...values];
  const shown = (/** @type {any} */ value) => (typeof value === "string" ? `'${value}'` : String(value));
  return String(name?.name ?? name)
    .replace(/%[sdifjo#$%]/g, (mark) => ({ "%%": "%", "%#": index, "%$": index + 1 })[mark] ?? (/[jo]/.test(mark) ? JSON.stringify(left.shift()) : left.shift()))
    .replace(/\$(\w+(?:\.\w+)*)/g, (all, keys) => (typeof values[0] === "object" ? shown(keys.split(".").reduce((/** @type {any} */ value, /** @type {string} */ key) => value?.[key], values[0])) : all));
}

/** `each` takes a list, or a template whose first line names the columns. @param {any[]} table @param {any[]} cells */
function rowsOf(table, cells) {
  if (!cells.length) return table;
  const names = String(table[0]).split("|").map((name) => name.trim());
  const row = (/** @type {number} */ index) => Object.fromEntries(names.map((name, column) => [name, cells[index * names.length + column]]));
  return Array.from({ length: cells.length / names.length }, (_, index) => row(index));
}

/** `describe`, `bench` or `test`, with all that can be chained to it. @param {string} kind @returns {any} */
function definer(kind, isSkipped = false, isOnly = false) {
  /** @param {any} name @param {any[]} rest */
  function define(name, ...rest) {
    const [fn, options = {}] = ["function", "object"].map((type) => rest.find((one) => typeof one === type));
    if (isSkipped || !fn || options.skip || options.todo) return;
    current.items.push(item({ kind, path: [...current.path, name?.name ?? name], fn, options, isOnly: isOnly || options.only }));
  }
  /** @param {boolean} spreads */
  const forRows = (spreads) => (/** @type {any[]} */ table, /** @type {any[]} */ ...cells) => (/** @type {any} */ name, /** @type {any[]} */ ...rest) => {
    for (const [index, row] of rowsOf(table, cells).entries()) {
      const values = Array.isArray(row) ? row : [row];
      const given = (/** @type {any} */ fn) => Object.assign(fn.bind(null, ...(spreads ? values : [row])), { toString: () => String(fn) });
      define(title(name, values, index), ...rest.map((one) => (typeof one === "function" ? given(one) : one)));
    }
  };
  /** @type {Record<string | symbol, () => any>} */
  const chained = {
    skip: () => definer(kind, true),
    todo: () => definer(kind, true),
    only: () => definer(kind, isSkipped, true),
    skipIf: () => (/** @type {any} */ is) => definer(kind, isSkipped || is, isOnly),
    runIf: () => (/** @type {any} */ is) => definer(kind, isSkipped || !is, isOnly),
    each: () => forRows(true),
    for: () => forRows(false),
    extend: () => unsupported("test.extend"),
  };
  return new Proxy(define, { get: (_, key, self) => (Object.hasOwn(chained, key) ? chained[key]() : self) });
}

/** @param {string} name @returns {() => never} */
const unsupported = (name) => () => {
  throw new Unsupported(`it needs Vitest's ${name}`);
};

export const [describe, bench, test] = ["suite", "bench", "test"].map((kind) => definer(kind));
export { describe as suite, test as it };
export const vi = new Proxy({}, { get: (_, key) => unsupported(`vi.${String(key)}`) });
export const inject = unsupported("inject");
/** @param {() => any} hook */
export const beforeAll = (hook) => void current.hooks.all.push(hook);
/** @param {() => any} hook */
export const beforeEach = (hook) => void current.hooks.each.push(hook);
/** @param {() => any} hook */
export const afterAll = (hook) => void current.hooks.after.unshift(hook);
export const afterEach = () => {};

/** @param {Item} suite */
async function collect(suite) {
  current = suite;
  await suite.fn(test);
  for (const inner of suite.items) if (inner.kind === "suite") await collect(inner);
}

/** @param {Item} parent @returns {boolean} */
const holdsOnly = (parent) => parent.items.some((inner) => inner.isOnly || holdsOnly(inner));

/** @param {(() => any)[]} hooks */
async function runAll(hooks) {
  for (const hook of hooks) await hook();
}

/** The fixture of a test. @param {any[]} path */
function fixture(path) {
  /** @param {any[]} all */
  async function compare(...all) {
    const tasks = all.filter((one) => one?.task).map((one) => benchmarkOf(one.task));
    return await offerAndWait(tasks.map((task) => ({ ...task, path: [...path, ...task.path] }))), anyResult;
  }
  /** @param {any} name @param {any[]} rest */
  function register(name, ...rest) {
    const task = new Task(new Bench(), name?.name ?? name, rest.pop(), rest.pop());
    return { name, task, run: () => compare({ task }) };
  }
  return Object.assign(register, { compare, from: () => ({ run: async () => anyResult }) });
}

/** @param {Item} suite @param {(() => any)[]} outerHooks Those that come before each test. */
async function run(suite, outerHooks) {
  const chosen = holdsOnly(suite) ? suite.items.filter((inner) => inner.isOnly || holdsOnly(inner)) : suite.items;
  const hooks = [...outerHooks, ...suite.hooks.each];
  await runAll(suite.hooks.all);
  for (const inner of chosen) {
    if (inner.kind === "suite") await run(inner, hooks);
    if (inner.kind !== "test" || !/\bbench\b/.test(String(inner.fn))) continue;
    await runAll(hooks);
    await inner.fn({ bench: fixture(inner.path), expect, task: anyResult });
  }
  const benchmarks = chosen.filter((inner) => inner.kind === "bench").map(({ path, fn, options }) => {
    const { prepare } = benchmarkOf(new Task(new Bench(options), path.at(-1), fn));
    return { path, prepare: () => runAll(hooks).then(prepare) };
  });
  if (benchmarks.length) await offerAndWait(benchmarks);
  // It may undo what would otherwise reach the next suite.
  if (suite !== file) await runAll(suite.hooks.after);
}

export const hasCollected = () => file.items.length > 0;

/** Once the file has been loaded. */
export async function runCollected() {
  await collect(file);
  await run(file, []);
}
