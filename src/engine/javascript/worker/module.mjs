// Runs a core module through its driver, as engine/wasmtime/core.rs does.
import { callByCall, progress } from "./calls.mjs";
import { host, job } from "./context.mjs";
import { report } from "./events.mjs";
import { SUSPENDED, tellFor, told } from "./host.mjs";
import { Fault, endingOf, fromBits } from "./protocol.mjs";
import { numberRule } from "./results.mjs";
import { handOver, mostPerSpan, sinceWrong } from "./returned.mjs";
import { begin, checkTimer, end, openMeter, untimed } from "./timer.mjs";
import { uncached } from "./watch.mjs";

/**
 * @typedef {import("./context.mjs").Exports} Exports
 * @typedef {import("./protocol.mjs").Batch} Batch
 * @typedef {import("./protocol.mjs").Ending} Ending
 */

const LOOP_FLOOR_NS = 2;
const [CALL_BRACKET, CALLS_BRACKET] = [1, 3];

const { drive } = job;
const { module: path, kind } = /** @type {NonNullable<typeof job.setup.code.wasm>} */ (job.setup.code.wasm);
const isCommand = drive.drive === "command";
const watchedFds = [1, 2].filter((fd) => job.watched[fd - 1]);

/** By name, as in inspect/driver/recipe.rs. @type {Record<string, WebAssembly.Module>} */
const modules = {};
/** @type {Record<string, Exports>} */
let live = {};
/** @type {import("./context.mjs").Wasi[]} */
let wasis = [];
let judged = { ending: /** @type {Ending} */ ({}), digest: "" };

const [SUPPLIER, DRIVER] = ["wasmbench-supplier", "wasmbench-driver"];
const preloads = kind.core.preloads.map((_, index) => `wasmbench-preload-${index}`);

/** @param {string} name */
function add(name) {
  const memory = () => live[name].memory;
  /** @param {() => WebAssembly.Memory} to @param {() => WebAssembly.Memory} from */
  const copy = (to, from) => (/** @type {number[]} */ ...[at, source, length]) =>
    new Uint8Array(to().buffer).set(new Uint8Array(from().buffer, source >>> 0, length >>> 0), at >>> 0);
  const guestsMemory = () => live.guest[kind.core.memories[0]];
  /** @type {import("./context.mjs").Wasi | undefined} */
  let wasi;
  /** @type {Record<string, () => Exports>} */
  const ours = {
    wasi_snapshot_preview1: () => (wasi ??= wasis[wasis.length] = host.wasi(memory)).calls,
    wasmbench: () => ({ guest_read: copy(memory, guestsMemory), guest_write: copy(guestsMemory, memory) }),
    "wasmbench-host": () => ({ tell: tellFor(guestsMemory, kind.core.texts) }),
  };
  /** @type {Record<string, Exports>} */
  const imports = Object.create(null);
  for (const { module, name: item } of WebAssembly.Module.imports(modules[name])) {
    const found = live[SUPPLIER]?.[`${name} ${module}.${item}`] ?? live[module]?.[item] ?? ours[module]?.()[item];
    if (!found) throw new Fault({ unsupported: `it has no ${module}.${item}` });
    (imports[module] ??= Object.create(null))[item] = found;
  }
  live[name] = new WebAssembly.Instance(modules[name], imports).exports;
  wasi?.start();
}

/** What a real host would not have to do stays outside the time. */
function instantiate() {
  wasis.forEach((wasi) => wasi.close());
  [live, wasis] = [{}, []];
  if (kind.core.supplier) add(SUPPLIER);
  add("guest");
  untimed(() => {
    [...preloads, DRIVER].forEach(add);
    live[DRIVER].attach(job.ownership);
  });
  live[DRIVER].initialize();
}

function renew() {
  try {
    instantiate();
    live[DRIVER].set_up();
  } catch (error) {
    if (error !== SUSPENDED || !drive.key_to_find) throw faultOf(error, 0);
  }
}

/** @param {any} error @returns {Fault} */
export function faultOf(error, call = progress.call) {
  if (error instanceof Fault) return error.numbered(call);
  if (error instanceof WebAssembly.CompileError || error instanceof WebAssembly.LinkError) {
    return new Fault({ unsupported: error.message });
  }
  return new Fault({ deviated: { ending: endingOf(error), call } });
}

/** @returns {Ending} */
function toldEnding() {
  const results = told.results.splice(0);
  if (isCommand) return { exited: Number(BigInt.asIntN(32, results[0] ?? 0n)) };
  return { returned: drive.results.map((ty, i) => ({ ty, bits: String(results[i]) })) };
}

/** @param {number} n @returns {Ending} */
function invoke(n) {
  if (job.times_instances) {
    report(() => ({ Enter: "instantiate" }));
    renew();
    report(() => "Leave");
  }
  try {
    if (job.times_instances) live[DRIVER].before();
    live[DRIVER].perform(n);
    end();
    live[DRIVER].after();
    return toldEnding();
  } catch (error) {
    if (error instanceof Fault) throw error;
    return endingOf(error);
  }
}

/** @type {import("./calls.mjs").Operation} */
const operation = {
  setupEach(n) {
    host.output.clear();
    if (!job.times_instances) isCommand ? renew() : live[DRIVER].before();
    return n;
  },
  run: invoke,
};

/** @param {Ending} ending */
function check(ending) {
  const { rules } = job;
  const obeys = (/** @type {import("./context.mjs").WasmNumber} */ number, /** @type {number} */ i) =>
    numberRule(rules?.[i], judged.ending.returned && fromBits(judged.ending.returned[i]))(fromBits(number));
  const isRight = ending.returned ? ending.returned.every(obeys) : JSON.stringify(ending) === JSON.stringify(judged.ending);
  if (sinceWrong() || !isRight || host.output.digest(watchedFds) !== judged.digest) {
    throw new Fault({ deviated: { ending, call: progress.call } });
  }
}

/** @param {Batch} batch */
function runDriver({ calls, pace }) {
  const { repeat, left } = live[DRIVER];
  const perSpan = pace !== "together" ? 1 : drive.exchange ? mostPerSpan() : calls;
  host.output.clear();
  try {
    repeat(calls, perSpan, pace === "together" ? CALLS_BRACKET : CALL_BRACKET);
  } finally {
    progress.call = calls - left.value + 1;
  }
  if (left.value) throw new Fault({ deviated: { ending: toldEnding(), call: progress.call } });
}

/** @type {import("./protocol.mjs").Program} */
export const program = {
  async start() {
    const files = [kind.core.supplier, ...kind.core.preloads, kind.core.driver];
    for (const [i, name] of [SUPPLIER, ...preloads, DRIVER].entries()) {
      if (files[i]) modules[name] = new WebAssembly.Module(await host.read(files[i]));
    }
  },
  async load(recompile) {
    if (recompile || !modules.guest) modules.guest = new WebAssembly.Module(await host.read(path));
    if (!isCommand) renew();
  },
  async phase(request) {
    const bytes = request === "time_phase" || !modules.guest ? uncached(await host.read(path)) : undefined;
    const finish = openMeter(false);
    if (request === "time_phase") begin("calls");
    if (bytes) modules.guest = new WebAssembly.Module(bytes);
    if (request === "instantiate") begin("calls"), instantiate();
    end();
    return finish(1);
  },
  async call() {
    const finish = openMeter(false);
    await callByCall(operation, 1, 1, (ending) => (judged = { ending, digest: "" }), drive.span ? "span" : "call");
    const [{ ending }, timing] = [judged, finish(1)];
    if (!ending.trapped && !ending.exited) checkTimer();
    handOver();
    judged.digest = host.output.digest(watchedFds);
    return { ending, timing: { ...timing, blocks: told.blocks.splice(0) } };
  },
  async batch(batch) {
    const finish = openMeter(batch.keeps_each);
    if (batch.pace !== "alone" && !job.times_instances) runDriver(batch);
    else await callByCall(operation, batch.n, batch.calls, check, drive.span ? "span" : "call");
    const timing = finish(batch.calls * batch.n);
    checkTimer();
    return { ...timing, floor_ns: timing.floor_ns + batch.calls * LOOP_FLOOR_NS };
  },
  memories: () => kind.core.memories.map((name) => live.guest?.[name]).filter(Boolean),
};
