// Stands in for mitata.

import { Unsupported, anyResult, offerAndWait } from "./registry.mjs";

/** @typedef {Record<string, any>} Values */

/** @type {B[]} */
let collected = [];
/** @type {{path: any[], number: number}} */
let current = { path: [], number: 0 };
let groups = 0;
export const $ = { _: undefined };

/** @param {any} value */
export function do_not_optimize(value) {
  $._ = value;
}

/** @param {any} fn @param {Values} values @returns {Promise<import("./registry.mjs").Case>} */
async function prepare(fn, values) {
  if (!/Generator/.test(fn.constructor.name)) {
    if (fn.length) throw new Unsupported("it loops over its state itself; yield a function instead");
    return { run: fn };
  }
  const { value: given } = await fn({ get: (/** @type {string} */ name) => values[name] }).next();
  if (given?.manual || (given?.concurrency ?? values.concurrency) > 1) {
    throw new Unsupported("it times itself, or runs several calls at once");
  }
  const run = given?.bench ?? given;
  if (!run.length) return { run };
  const setupEach = () => Promise.all(Array.from({ length: run.length }, (_, index) => given[index]()));
  return { setupEach, run: (parameters) => run(...parameters) };
}

/** @type {any[]} */
const objects = [];

/** As text, all objects would be alike. @param {any} value */
function identityOf(value) {
  if (Object(value) !== value || Array.isArray(value)) return value;
  return `#${objects.includes(value) ? objects.indexOf(value) : objects.push(value) - 1}`;
}

export class B {
  /** @type {Record<string, any[]>} */
  #lists = {};
  #group = current;
  #isBaseline = false;

  /** @param {string} name @param {any} fn */
  constructor(name, fn) {
    this._name = name;
    this.f = fn;
  }

  /** @param {string} name */
  name(name) {
    return (this._name = name), this;
  }

  baseline(isIt = true) {
    return (this.#isBaseline = isIt), this;
  }

  /** @param {any} name @param {any[]} [list] */
  args(name, list) {
    const lists = typeof name === "string" ? { [name]: list } : !name || Array.isArray(name) ? { x: name } : name;
    this.#lists = Object.fromEntries(Object.entries({ ...this.#lists, ...lists }).filter(([, values]) => values));
    return this;
  }

  /** @param {string} name @param {number} first @param {number} last @param {(value: number) => number} next */
  #steps(name, first, last, next) {
    const list = [];
    for (let value = first; value < last; value = next(value)) list.push(value);
    return this.args(name, [...list, last]);
  }

  /** @param {string} name @param {number} first @param {number} last */
  range(name, first, last, factor = 8) {
    return this.#steps(name, first, last, (value) => value * factor);
  }

  /** @param {string} name @param {number} first @param {number} last */
  dense_range(name, first, last, step = 1) {
    return this.#steps(name, first, last, (value) => value + step);
  }

  gc = () => this;
  highlight = () => this;
  compact = () => this;

  /** One for each combination of arguments. @returns {import("./registry.mjs").Benchmark[]} */
  get benchmarks() {
    /** @type {Values[]} */
    let combinations = [{}];
    for (const [name, list] of Object.entries(this.#lists)) {
      combinations = list.flatMap((value) => combinations.map((others) => ({ ...others, [name]: value })));
    }
    return combinations.map((values) => ({
      path: [...this.#group.path, Object.entries(values).reduce((name, [key, value]) => name.replaceAll(`$${key}`, value), this._name)],
      group: [this.#group.number, ...Object.values(values).map(identityOf)].join(),
      isBaseline: this.#isBaseline,
      prepare: () => prepare(this.f, values),
    }));
  }

  async run() {
    return await offerAndWait(this.benchmarks), anyResult;
  }
}

/** @param {any} name @param {any} [fn] */
export function bench(name, fn) {
  collected.push(fn ? new B(name, fn) : new B(name.name || "anonymous", name));
  return collected[collected.length - 1];
}

/** From before version 1. @param {any} name @param {any} [fn] */
export const baseline = (name, fn) => bench(name, fn).baseline();

/** @param {any} name @param {any} [define] */
export function group(name, define) {
  const outer = current;
  current = { path: [...outer.path, define && (name?.name ?? name)], number: ++groups };
  const defined = (define ?? name)();
  const leave = () => void (current = outer);
  return defined instanceof Promise ? defined.then(leave) : leave();
}

export { group as summary, group as barplot, group as boxplot, group as lineplot };

/** @param {() => any} define */
export const compact = (define) => define();

/** @param {{filter?: RegExp}} [options] */
export async function run(options) {
  const chosen = collected.filter((trial) => options?.filter?.test(trial._name) ?? true);
  collected = [];
  return await offerAndWait(chosen.flatMap((trial) => trial.benchmarks)), anyResult;
}

/** @param {any} fn @param {{args?: Values}} [options] */
export async function measure(fn, options) {
  return await offerAndWait([{ path: [fn.name], prepare: () => prepare(fn, options?.args ?? {}) }]), anyResult;
}
