// A worker for V8.
"use strict";

const crypto = require("node:crypto");
const fs = require("node:fs");
const v8 = require("node:v8");
const { WASI } = require("node:wasi");
const { guardFiles } = require("./files.cjs");
const { job, Fault, fromBits, toBits, obeys, endingOf } = require("./protocol.cjs");
const { timer, start, stop, begin, end, control, measure, checkTimer } = require("./timer.cjs");

/**
 * @typedef {import("./protocol.cjs").Answer} Answer
 * @typedef {import("./protocol.cjs").Ending} Ending
 * @typedef {import("./protocol.cjs").Exports} Exports
 * @typedef {import("./protocol.cjs").Hook} Hook
 * @typedef {import("./protocol.cjs").Timing} Timing
 */

const { drive, guest } = job;
const { wasm } = job.code;

// Left alone, V8 tiers up on another thread, at a time of its own choosing. From version 13, its top
// tier inlines by what the first tier has seen, so each function runs there once. With any larger
// budget, compiling would fall into measured calls. Before 13, the first tier can be left out.
v8.setFlagsFromString(
  parseInt(process.versions.v8) >= 13
    ? "--wasm-sync-tier-up --wasm-tiering-budget=1"
    : "--no-liftoff --no-wasm-tier-up --no-wasm-dynamic-tiering",
);

// Instances

/** @type {WebAssembly.Module | undefined} */
let compiled;
/** @type {Exports} */
let live = {};
/** @type {Exports | undefined} */
let driver;
let closeFiles = () => {};

/** @param {{module: string, name: string, kind: string, type: any}} item */
function standIn({ module, name, kind, type }) {
  if (kind === "memory") return new WebAssembly.Memory(type);
  if (kind === "table") return new WebAssembly.Table(type);
  if (kind === "global") return new WebAssembly.Global(type);
  if (kind !== "function") throw new Fault({ unsupported: `cannot supply ${module}.${name} to Node` });
  const zeroes = type.map((/** @type {string} */ ty) => (ty === "other" ? null : fromBits({ ty, bits: "0" })));
  return () => {
    if (wasm.stub !== "zero") throw new Error(`it called the stubbed import ${module}.${name}`);
    return zeroes.length > 1 ? zeroes : zeroes[0];
  };
}

const REPORTS = ["counting", "count", "enter", "leave", "bytes", "items", "allocated", "freed"];

function instantiate() {
  closeFiles();
  closeFiles = () => {};
  const stdin = fs.openSync(guest.stdin ?? "/dev/null", "r");
  const preopens = Object.fromEntries(guest.dirs.map((dir) => [dir.guest, dir.host]));
  const wasi = new WASI({ version: "preview1", args: guest.args, env: guest.env, preopens, stdin });
  const [wasiCalls, closeOwnFiles] = guardFiles(wasi.wasiImport, () => live.memory);
  /** @type {Record<string, Exports>} */
  const supplied = {
    wasi_snapshot_preview1: wasiCalls,
    wasmbench: {
      start: control("wasmbench.start", false, start),
      stop: control("wasmbench.stop", true, stop),
      restart: control("wasmbench.restart", undefined, () => begin("call")),
      fail(/** @type {number} */ at, /** @type {number} */ length) {
        throw new Error(Buffer.from(live.memory.buffer, at >>> 0, Math.min(length >>> 0, 2000)).toString());
      },
      // Node has no counting pass.
      ...Object.fromEntries(REPORTS.map((name) => [name, () => 0])),
    },
    bench: { start: control("bench.start", false, start), end: control("bench.end", true, stop) },
    env: {
      abort() {
        throw new Error("abort");
      },
      seed: () => 1,
      trace() {},
      emscripten_notify_memory_growth() {},
    },
  };
  /** @type {Record<string, Exports>} */
  const imports = Object.create(null);
  for (const item of wasm.imported) {
    const own = item.kind === "function" && supplied[item.module]?.[item.name];
    if (!own && item.module.startsWith("wasi_") && !wasm.stub) {
      throw new Fault({ unsupported: `Node has no ${item.module}.${item.name}` });
    }
    (imports[item.module] ??= Object.create(null))[item.name] = own || standIn(item);
  }
  [live, driver] = [{}, undefined];
  live = new WebAssembly.Instance(/** @type {WebAssembly.Module} */ (compiled), imports).exports;
  // Without a memory, WASI takes no call, not even to close its folders.
  const memory = live.memory instanceof WebAssembly.Memory ? live.memory : new WebAssembly.Memory({ initial: 1 });
  wasi.initialize({ exports: { memory } });
  closeFiles = closeOwnFiles;
}

/** @param {?Hook} hook */
function callHook(hook) {
  if (hook) live[hook.name](...hook.params.map((ty) => fromBits({ ty, bits: "0" })));
}

const linearBytes = () => wasm.memories.reduce((total, name) => total + (live[name]?.buffer.byteLength ?? 0), 0);

// Output

function clearOutput() {
  for (const fd of [1, 2]) if (fs.fstatSync(fd).size) fs.ftruncateSync(fd, 0);
}

const chunk = Buffer.alloc(65536, 1);

function hashOutput() {
  const hash = crypto.createHash("sha256");
  for (const fd of [1, 2].filter((fd) => job.watched[fd - 1])) {
    let position = 0;
    for (let length; (length = fs.readSync(fd, chunk, 0, chunk.length, position)); position += length) {
      hash.update(chunk.subarray(0, length));
    }
    hash.update(`${position}`);
  }
  return hash.digest("hex");
}

// Requests

/** @param {boolean} recompile @returns {Answer} */
function load(recompile) {
  try {
    if (recompile || !compiled) compiled = new WebAssembly.Module(fs.readFileSync(wasm.module));
    if (drive.drive === "command") return {};
    instantiate();
    [drive.initialize, drive.setup_once].forEach(callHook);
  } catch (error) {
    if (error instanceof Fault) throw error;
    if (error instanceof WebAssembly.CompileError || error instanceof WebAssembly.LinkError) {
      throw new Fault({ unsupported: error.message });
    }
    throw new Fault({ deviated: { ending: endingOf(error), call: 0 } });
  }
  return { linear_bytes: linearBytes() };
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
  clearOutput();
  /** @type {Ending} */
  let ending = {};
  const timing = measure(ops, () => {
    try {
      ending = invoke(ops);
    } catch (error) {
      if (error instanceof Fault) throw error;
      if (error instanceof TypeError) throw new Fault({ unsupported: error.message });
      ending = endingOf(error);
    } finally {
      end();
    }
  });
  if (!ending.trapped && !ending.exited) checkTimer();
  return { ending, timing };
}

/** @param {string} path @param {number} calls @param {boolean} singly @returns {Timing} */
function runDriver(path, calls, singly) {
  const hook = (/** @type {?Hook} */ hook) => hook && live[hook.name];
  /** @type {Exports} */
  const exports = (driver ??= new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(path)), {
    case: { run: live[drive.name], setup: hook(drive.setup_each), teardown: hook(drive.teardown_each) },
    timer: { begin: () => begin("call"), end },
  }).exports);
  /** @type {Ending | undefined} */
  let ending;
  clearOutput();
  const timing = measure(calls, () => {
    try {
      if (!singly) begin("calls");
      (singly ? exports.singly : exports.together)(calls);
      end();
    } catch (error) {
      ending = endingOf(error);
    }
  });
  if (exports.left.value) {
    const bits = (/** @type {number} */ i) => String(BigInt.asUintN(64, exports[`result${i}`].value));
    ending ??= { returned: drive.results.map((ty, i) => ({ ty, bits: bits(i) })) };
    throw new Fault({ deviated: { ending, call: calls - exports.left.value + 1 } });
  }
  checkTimer();
  return { ...timing, floor_ns: timing.floor_ns + 2 * calls };
}

let judged = { ending: /** @type {Ending} */ ({}), hash: "" };

/** @param {number} ops @param {boolean} keepEach @returns {Timing} */
function batch(ops, keepEach) {
  if (wasm.driver && !job.watched.includes(true)) {
    const mustBeSingly = () => Boolean(keepEach || drive.setup_each || drive.teardown_each || timer.wasControlled);
    const together = !mustBeSingly() && runDriver(wasm.driver, ops, false);
    return together && !mustBeSingly() ? together : runDriver(wasm.driver, ops, true);
  }
  const opsPerCall = drive.count_type && !keepEach ? ops : 1;
  /** @type {Timing} */
  const total = { ops: 0, ns: 0, wall_ns: 0, cpu_ns: 0, total_ns: 0, floor_ns: 0, singles: [] };
  for (let number = 1; total.ops < ops; number++) {
    const { ending, timing } = call(opsPerCall);
    if (!obeys(ending, judged.ending) || hashOutput() !== judged.hash) {
      throw new Fault({ deviated: { ending, call: number } });
    }
    for (const key of /** @type {const} */ (["ops", "ns", "wall_ns", "cpu_ns", "total_ns", "floor_ns"])) {
      total[key] += timing[key];
    }
    total.singles.push(timing.ns);
  }
  return total;
}

/** @param {{request: string, recompile: boolean, ops: number, singly: boolean}} request @returns {Answer} */
function handle({ request, recompile, ops, singly }) {
  if (request === "load") return load(recompile);
  if (request === "batch") {
    const timing = batch(ops, singly);
    return { timing: { ...timing, singles: singly ? timing.singles : [] } };
  }
  const answer = call(1);
  judged = { ending: answer.ending, hash: hashOutput() };
  return { ...answer, linear_bytes: linearBytes() };
}

/** @param {() => Answer} work */
function reply(work) {
  let message;
  try {
    message = { Ok: work() };
    // Dropped instances would otherwise count as memory.
    if (job.purpose === "memory" && Object.keys(message.Ok).join() !== "timing") globalThis.gc?.();
  } catch (error) {
    message = { Err: error instanceof Fault ? error.body : { error: String(error) } };
  }
  fs.writeFileSync(0, `${JSON.stringify(message)}\n`);
}

reply(() => {
  // Uses everything once, so that Node's own lazy loading belongs to the memory baseline.
  new WASI({ version: "preview1" });
  new WebAssembly.Instance(new WebAssembly.Module(Buffer.from("\0asm\x01\0\0\0")));
  measure(0, hashOutput);
  return {};
});
// A request is far smaller than the buffer, and the parent sends it in one piece.
for (let length; (length = fs.readSync(0, chunk, 0, chunk.length, null)); ) {
  const request = JSON.parse(chunk.toString("utf8", 0, length));
  reply(() => handle(request));
}
