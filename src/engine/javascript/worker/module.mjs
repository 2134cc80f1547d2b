// Drives a core module.

import { host, job } from "./context.mjs";
import { SUSPENDED, importsFor } from "./imports.mjs";
import { Fault, endingOf, fromBits, toBits } from "./protocol.mjs";
import { begin, checkTimer, end, openMeter, timer } from "./timer.mjs";
import { uncached } from "./watch.mjs";

/**
 * @typedef {import("./context.mjs").Exports} Exports
 * @typedef {import("./context.mjs").Hook} Hook
 * @typedef {import("./protocol.mjs").Ending} Ending
 * @typedef {import("./protocol.mjs").Timing} Timing
 */

const { drive } = job;
const { wasm } = job.code;
const watchedFds = [1, 2].filter((fd) => job.watched[fd - 1]);

/** @type {WebAssembly.Module | undefined} */
let compiled;
/** @type {Exports} */
let live = {};
/** @type {Exports | undefined} */
let driver;
/** @type {import("./context.mjs").Wasi | undefined} */
let wasi;
let judged = { ending: /** @type {Ending} */ ({}), digest: "" };

/** @param {boolean} [isTimed] */
function instantiate(isTimed) {
  wasi?.close();
  [live, driver] = [{}, undefined];
  wasi = host.wasi(() => live.memory);
  const imports = importsFor(wasi.calls, () => live.memory);
  if (isTimed) begin("calls");
  live = new WebAssembly.Instance(/** @type {WebAssembly.Module} */ (compiled), imports).exports;
  wasi.start();
  callHook(drive.initialize);
  if (isTimed) end();
}

/** @param {?Hook} hook */
function callHook(hook) {
  if (hook) live[hook.name](...hook.params.map((ty) => fromBits({ ty, bits: "0" })));
}

/** @template T @param {() => Promise<T>} work @returns {Promise<T>} */
async function whileLoading(work) {
  try {
    return await work();
  } catch (error) {
    if (error instanceof Fault) throw error;
    if (error instanceof WebAssembly.CompileError || error instanceof WebAssembly.LinkError) {
      throw new Fault({ unsupported: error.message });
    }
    throw new Fault({ deviated: { ending: endingOf(error), call: 0 } });
  }
}

/** @param {boolean} recompile */
async function load(recompile) {
  if (recompile || !compiled) compiled = new WebAssembly.Module(await host.read(wasm.module));
  if (drive.drive === "command") return;
  instantiate();
  callHook(drive.setup_once);
  try {
    if (drive.key_to_find) live.wasmbench_find(fromBits(drive.key_to_find));
  } catch (error) {
    if (error !== SUSPENDED) throw error;
  }
}

/** @param {{request: string}} request */
async function phase({ request }) {
  const bytes = request === "phase" || !compiled ? uncached(await host.read(wasm.module)) : undefined;
  const finish = openMeter(false);
  if (request === "phase") begin("calls");
  if (bytes) compiled = new WebAssembly.Module(bytes);
  end();
  if (request === "instantiate") instantiate(true);
  return { timing: finish(1) };
}

/** @param {number} ops @returns {Ending} */
function invoke(ops) {
  if (drive.drive === "command") {
    instantiate();
    begin(drive.span ? "span" : "call");
    return { exited: live._start() ?? 0 };
  }
  const count = drive.count_type ? [{ ty: drive.count_type, bits: String(ops) }] : [];
  const [run, args] = [live[drive.name], [...drive.args, ...count].map(fromBits)];
  callHook(drive.setup_each);
  begin("call");
  const result = run(...args);
  end();
  callHook(drive.teardown_each);
  return { returned: drive.results.map((ty, i) => toBits(ty, drive.results.length > 1 ? result[i] : result)) };
}

/** @param {number} ops @returns {{ending: Ending, timing: Timing}} */
function call(ops) {
  host.output.clear();
  const finish = openMeter(false);
  let ending;
  try {
    ending = invoke(ops);
  } catch (error) {
    if (error instanceof Fault) throw error;
    if (error instanceof TypeError) throw new Fault({ unsupported: error.message });
    ending = endingOf(error);
  } finally {
    end();
  }
  const timing = finish(ops);
  if (!ending.trapped && !ending.exited) checkTimer();
  return { ending, timing };
}

/** @param {Ending} ending @returns {boolean} */
function obeys(ending) {
  const { rules } = job;
  if (!ending.returned || !rules) return JSON.stringify(ending) === JSON.stringify(judged.ending);
  return ending.returned.every((number, i) => {
    const [{ rule, bits, low, high }, value] = [rules[i], fromBits(number)];
    if (rule === "between") return value >= low && value <= high;
    return rule === "any" || (rule === "nan" ? Number.isNaN(value) : number.bits === bits);
  });
}

/** @param {Exports} exports @param {number} calls @param {boolean} singly @param {boolean} keepEach */
function runDriver(exports, calls, singly, keepEach) {
  /** @type {Ending | undefined} */
  let ending;
  host.output.clear();
  const finish = openMeter(keepEach);
  try {
    if (!singly) begin("calls");
    (singly ? exports.singly : exports.together)(calls);
    end();
  } catch (error) {
    if (error instanceof Fault) throw error;
    ending = endingOf(error);
  }
  const timing = finish(calls);
  if (exports.left.value) {
    const bits = (/** @type {number} */ i) => String(BigInt.asUintN(64, exports[`result${i}`].value));
    ending ??= { returned: drive.results.map((ty, i) => ({ ty, bits: bits(i) })) };
    throw new Fault({ deviated: { ending, call: calls - exports.left.value + 1 } });
  }
  checkTimer();
  return { ...timing, floor_ns: timing.floor_ns + 2 * calls };
}

/** @type {WebAssembly.Module | undefined} */
let compiledDriver;

/** @param {number} ops @param {boolean} keepEach @returns {Promise<Timing>} */
async function batch(ops, keepEach) {
  if (wasm.driver && !watchedFds.length) {
    const hook = (/** @type {?Hook} */ hook) => hook && live[hook.name];
    compiledDriver ??= new WebAssembly.Module(await host.read(wasm.driver));
    driver ??= new WebAssembly.Instance(compiledDriver, {
      case: { run: live[drive.name], setup: hook(drive.setup_each), teardown: hook(drive.teardown_each) },
      timer: { begin: () => begin("call"), end },
    }).exports;
    const mustBeSingly = () => Boolean(keepEach || drive.setup_each || drive.teardown_each || timer.wasControlled);
    const together = !mustBeSingly() && runDriver(driver, ops, false, false);
    return together && !mustBeSingly() ? together : runDriver(driver, ops, true, keepEach);
  }
  const opsPerCall = drive.count_type && !keepEach ? ops : 1;
  /** @type {Timing} */
  const total = { ops: 0, ns: 0, wall_ns: 0, cpu_ns: 0, total_ns: 0, floor_ns: 0, singles: [] };
  for (let number = 1; total.ops < ops; number++) {
    const { ending, timing } = call(opsPerCall);
    if (!obeys(ending) || host.output.digest(watchedFds) !== judged.digest) {
      throw new Fault({ deviated: { ending, call: number } });
    }
    for (const key of /** @type {const} */ (["ops", "ns", "wall_ns", "cpu_ns", "total_ns", "floor_ns"])) {
      total[key] += timing[key];
    }
    if (keepEach) total.singles.push(timing.ns);
  }
  return total;
}

/** @type {import("./protocol.mjs").Program} */
export const program = {
  load: (recompile) => whileLoading(() => load(recompile)),
  phase: (request) => whileLoading(() => phase(request)),
  async call() {
    const answer = call(1);
    judged = { ending: answer.ending, digest: host.output.digest(watchedFds) };
    return answer;
  },
  batch,
  memories: () => wasm.memories.map((name) => live[name]).filter(Boolean),
};
