// Stands in for tinybench.

import { Unsupported, anyResult, offerAndWait, offerOrStop } from "./registry.mjs";

export const now = () => performance.now();
export const hrtimeNow = now;
/** @param {number | bigint} ns */
export const nToMs = (ns) => Number(ns) / 1e6;
/** @param {number} ms */
export const mToNs = (ms) => ms * 1e6;
export const formatNumber = String;

/** @param {Task} task @returns {import("./registry.mjs").Benchmark} */
export function benchmarkOf(task) {
  const { bench, fn, opts: hooks } = task;
  /** @param {string} name */
  const hook = (name) => hooks[name] && (async () => void (await hooks[name].call(task, "run")));
  async function prepare() {
    if (bench.concurrency === "task") throw new Unsupported("it runs several calls at once");
    await bench.opts.setup?.(task, "run");
    await hook("beforeAll")?.();
    return { run: fn.bind(task), setupEach: hook("beforeEach"), teardownEach: hook("afterEach") };
  }
  return { path: [bench.name, task.name], prepare };
}

/** What a task and a bench have in common. */
class Runnable extends EventTarget {
  /** @returns {Task[]} */
  get tasks() {
    return [];
  }

  /** @returns {any} */
  finish() {
    this.dispatchEvent(new Event("complete"));
    return this.tasks;
  }

  offers() {
    this.dispatchEvent(new Event("start"));
    return this.tasks.map(benchmarkOf);
  }

  async run() {
    await offerAndWait(this.offers());
    return this.finish();
  }

  runSync() {
    offerOrStop(this.offers());
    return this.finish();
  }

  async warmup() {}
  warmupSync() {}
  reset() {}
}

export class Task extends Runnable {
  result = anyResult;
  runs = 1;

  /** @param {Bench} bench @param {string} name @param {() => any} fn @param {Record<string, any>} hooks */
  constructor(bench, name, fn, hooks = {}) {
    super();
    this.bench = bench;
    this.name = name;
    this.fn = fn;
    this.opts = hooks;
  }

  /** @returns {Task[]} */
  get tasks() {
    return [this];
  }

  finish() {
    return super.finish()[0];
  }
}

export class Bench extends Runnable {
  /** @type {Map<string, Task>} */
  #tasks = new Map();
  /** @type {Task[]} */
  todos = [];

  /** @param {Record<string, any>} opts */
  constructor(opts = {}) {
    super();
    this.opts = opts;
    this.name = opts.name;
    this.concurrency = opts.concurrency;
  }

  get tasks() {
    return [...this.#tasks.values()];
  }

  get results() {
    return this.tasks.map((task) => task.result);
  }

  /** @param {string} name @param {() => any} fn @param {Record<string, any>} [hooks] */
  add(name, fn, hooks) {
    return this.#tasks.set(name, new Task(this, name, fn, hooks)), this;
  }

  /** @param {string} name */
  remove(name) {
    return this.#tasks.delete(name), this;
  }

  /** @param {string} name */
  getTask(name) {
    return this.#tasks.get(name);
  }

  todo() {
    return this;
  }

  table() {
    return this.tasks.map(() => anyResult);
  }
}

export default Bench;
