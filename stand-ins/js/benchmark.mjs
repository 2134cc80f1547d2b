// Stands in for benchmark.js. Its constructors also work without `new`, so they are no classes.

import { Unsupported, anyResult, offer, offerOrStop, state } from "./registry.mjs";

/** Names, functions and options can come in any order. @param {any[]} given @returns {Record<string, any>} */
function optionsAmong(given) {
  const [name, code] = given.filter((one) => typeof one === "string");
  const fn = given.find((one) => typeof one === "function") ?? code;
  return Object.assign({}, name && { name }, fn && { fn }, ...given.filter((one) => typeof one === "object"));
}

/** @param {any} self @param {Record<string, any>} options @param {() => any[]} members */
function makeRunnable(self, options, members) {
  /** @type {[string, (event: any) => void][]} */
  let listeners = [];
  Object.assign(self, options, {
    options,
    on: (/** @type {string} */ types, /** @type {any} */ listener) => (types.split(" ").forEach((type) => listeners.push([type, listener])), self),
    off: (/** @type {string} */ type) => ((listeners = listeners.filter(([other]) => type && other !== type)), self),
    /** @param {string} type */
    emit(type, target = self) {
      const event = { type, target, currentTarget: self };
      options[`on${type[0].toUpperCase()}${type.slice(1)}`]?.call(self, event);
      listeners.filter(([other]) => other === type).forEach(([, listener]) => listener.call(self, event));
    },
    reset: () => self,
    abort: () => self,
    /** @param {{async?: boolean}} [how] */
    run(how) {
      const isSuite = members()[0] !== self;
      const isLater = how?.async || members().some((member) => member.defer || member.async);
      function now() {
        if (isSuite) self.emit("start");
        const benchmarks = members().map((member) => ({ path: [isSuite ? self.name : "", member.name], prepare: () => prepare(member) }));
        if (isLater ? offer(benchmarks) : offerOrStop(benchmarks)) return;
        state.hasReadResults = true;
        members().forEach((member) => self.emit("cycle", member));
        self.emit("complete");
      }
      return isLater ? setTimeout(now) : now(), self;
    },
  });
}

/** @param {any} code */
const bodyOf = (code) => (typeof code === "string" ? code : /^[^{]+\{([^]*)\}\s*$/.exec(String(code))?.[1]);

/** benchmark.js pastes the set-up and the function into one scope, unless that fails. @param {any} benchmark */
function pasted(benchmark) {
  const [setup, body] = [benchmark.setup ?? "", benchmark.fn].map(bodyOf);
  if (setup === undefined || body === undefined) return undefined;
  try {
    const run = Function(`${setup}\n;return () => {${body}\n};`).call(benchmark);
    return run(), run;
  } catch (error) {
    if (typeof benchmark.fn === "string") throw error;
  }
}

/** @param {any} benchmark @returns {import("./registry.mjs").Case} */
function prepare(benchmark) {
  const { fn, setup, defer } = benchmark;
  if (/\bthis\.count\b/.test(String(setup))) throw new Unsupported("its set-up needs the number of calls");
  benchmark.emit("start");
  const run = !defer && (setup || typeof fn === "string") && pasted(benchmark);
  if (run) return { run };
  setup?.call(benchmark);
  return { run: defer ? () => new Promise((resolve) => fn.call(benchmark, { resolve, benchmark })) : fn.bind(benchmark) };
}

/** @param {any[]} given @returns {any} */
function Benchmark(...given) {
  const self = Object.create(Benchmark.prototype, { stats: { get: () => anyResult.stats }, times: { get: () => anyResult.times } });
  Object.assign(self, { hz: 1, count: 1, cycles: 1, toString: () => `${self.name} x 1 ops/sec ±0% (1 run sampled)` });
  makeRunnable(self, { ...Benchmark.options, ...optionsAmong(given) }, () => [self]);
  return self;
}

/** @param {any[]} members @returns {any} */
function suiteOf(members) {
  /** @param {string} method */
  const plain = (method) => (/** @type {any} */ argument) => /** @type {any} */ ([...members])[method](argument);
  return Object.assign(members, {
    add: (/** @type {any[]} */ ...given) => (members.push(Benchmark(...given)), members),
    filter: (/** @type {any} */ test) => Suite().with(typeof test === "string" ? members.slice(0, 1) : plain("filter")(test)),
    map: (/** @type {any} */ part) => plain("map")(typeof part === "string" ? (/** @type {any} */ member) => member[part] : part),
    pluck: (/** @type {any} */ part) => members.map(part),
    with: (/** @type {any[]} */ more) => (members.push(...more), members),
  });
}

/** @param {any[]} given @returns {any} */
function Suite(...given) {
  const self = suiteOf([]);
  makeRunnable(self, optionsAmong(given), () => [...self]);
  return self;
}

Benchmark.options = {};
Benchmark.formatNumber = String;
Benchmark.runInContext = () => Benchmark;
export default Object.assign(Benchmark, { Benchmark, Suite: Object.assign(Suite, { options: {} }), platform: anyResult, support: {} });
export { Benchmark, Suite };
