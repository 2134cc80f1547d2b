// A worker for V8. It speaks the protocol of ../protocol.rs, and gets its job as an argument.
"use strict";

const crypto = require("node:crypto");
const fs = require("node:fs");
const { WASI } = require("node:wasi");

/**
 * @typedef {{ty: string, bits: string}} WasmNumber
 * @typedef {{rule: string, bits: string, low: number, high: number}} Rule
 * @typedef {{name: string, params: string[]}} Hook
 * @typedef {{returned?: WasmNumber[], exited?: number, trapped?: string}} Ending
 * @typedef {{wall: number, running: number}} Span
 * @typedef {{ops: number, ns: number, wall_ns: number, cpu_ns: number, total_ns: number,
 *   floor_ns: number, singles: number[]}} Timing
 * @typedef {{ending?: Ending, timing?: Timing, linear_bytes?: number}} Answer
 * @typedef {Record<string, any>} Exports
 * @typedef {object} Job
 * @property {{wasm: {module: string, driver: ?string, memories: string[], stub: ?string,
 *   imported: {module: string, name: string, kind: string, type: any}[]}}} code
 * @property {{drive: string, span?: boolean, name: string, args: WasmNumber[], count_type: ?string,
 *   results: string[], initialize: ?Hook, setup_once: ?Hook, setup_each: ?Hook,
 *   teardown_each: ?Hook}} drive
 * @property {?Rule[]} rules
 * @property {boolean[]} watched
 * @property {{args: string[], env: Record<string, string>, stdin: ?string,
 *   dirs: {host: string, guest: string, writable: boolean}[]}} guest
 * @property {string} purpose
 */

/** @type {Job} */
const job = JSON.parse(process.argv[1]);
const { drive, guest } = job;
const { wasm } = job.code;

/** Ends a request with one of the protocol's faults. */
class Fault {
  /** @param {object} body */
  constructor(body) {
    this.body = body;
  }
}

class Exit {
  /** @param {number} code */
  constructor(code) {
    this.code = code;
  }
}

// Values

const scratch = new DataView(new ArrayBuffer(8));

/** @param {WasmNumber} number @returns {number | bigint} */
function fromBits({ ty, bits }) {
  scratch.setBigUint64(0, BigInt(bits), true);
  if (ty === "i32") return scratch.getInt32(0, true);
  if (ty === "f32") return scratch.getFloat32(0, true);
  return ty === "f64" ? scratch.getFloat64(0, true) : scratch.getBigInt64(0, true);
}

/** @param {string} ty @param {any} value @returns {WasmNumber} */
function toBits(ty, value) {
  scratch.setBigUint64(0, ty === "i64" ? value : 0n, true);
  if (ty === "i32") scratch.setInt32(0, value, true);
  if (ty === "f32") scratch.setFloat32(0, value, true);
  if (ty === "f64") scratch.setFloat64(0, value, true);
  return { ty, bits: String(scratch.getBigUint64(0, true)) };
}

/** @param {Ending} ending @param {Ending} judged @returns {boolean} */
function obeys(ending, judged) {
  const { rules } = job;
  if (!ending.returned || !rules) return JSON.stringify(ending) === JSON.stringify(judged);
  return ending.returned.every((number, i) => {
    const [{ rule, bits, low, high }, value] = [rules[i], fromBits(number)];
    if (rule === "between") return value >= low && value <= high;
    return rule === "any" || (rule === "nan" ? Number.isNaN(value) : number.bits === bits);
  });
}

/** @param {any} error @returns {Ending} */
function endingOf(error) {
  if (error instanceof Exit) return { exited: error.code };
  const lines = String(error?.stack ?? "").split("\n");
  const frames = lines.filter((line) => line.includes("wasm://") && !line.includes("wasmbench-driver"));
  return { trapped: [error?.message ?? "uncaught exception", ...frames.map((f) => f.trim())].join("\n") };
}

// Time, as in ../timer.rs and `Timing::of`

const CLOCK_FLOOR_NS = 100;
const wallNs = () => performance.now() * 1e6;

function cpuNs() {
  const { user, system } = process.cpuUsage();
  return (user + system) * 1000;
}

/** @param {string} file @param {RegExp} pattern @returns {number} NaN where there is no such file */
function threadCounter(file, pattern) {
  try {
    return Number(pattern.exec(fs.readFileSync(`/proc/thread-self/${file}`, "latin1"))?.[1]);
  } catch {
    return NaN;
  }
}

const usage = () => ({
  waited: threadCounter("schedstat", / (\d+)/),
  sleeps: threadCounter("status", /^voluntary_ctxt_switches:\s+(\d+)/m),
  cpu: cpuNs(),
  wall: wallNs(),
});

const timer = {
  /** @type {"" | "call" | "span" | "calls"} */
  bracket: "",
  /** @type {?{cpu: number, wall: number}} */
  since: null,
  call: { wall: 0, running: 0 },
  /** @type {Span[]} */
  calls: [],
  stretches: 0,
  wasControlled: false,
  misuse: "",
};

function start() {
  timer.since = { cpu: cpuNs(), wall: wallNs() };
}

function stop() {
  if (!timer.since) return;
  const wall = wallNs() - timer.since.wall;
  const cpu = cpuNs() - timer.since.cpu;
  // The CPU clock steps in microseconds, so only a larger difference shows a pause.
  timer.call.running += wall < cpu + 2000 ? wall : cpu;
  timer.call.wall += wall;
  timer.stretches += 1;
  timer.since = null;
}

/** @param {"call" | "span" | "calls"} bracket */
function begin(bracket) {
  Object.assign(timer, { bracket, since: null, call: { wall: 0, running: 0 } });
  if (bracket !== "span") start();
}

function end() {
  stop();
  if (timer.bracket === "span" && !timer.stretches) timer.misuse ||= "it never called bench.start";
  if (timer.bracket) timer.calls.push(timer.call);
  timer.bracket = "";
}

/** @param {string} name @param {boolean | undefined} mustBeRunning @param {() => void} action */
const control = (name, mustBeRunning, action) => () => {
  if (!timer.bracket || (name.startsWith("bench.") && timer.bracket !== "span")) return;
  timer.wasControlled = true;
  if (timer.bracket === "calls") return;
  if (mustBeRunning === !timer.since) {
    timer.misuse ||= `${name} was called while the timer was ${timer.since ? "running" : "stopped"}`;
  }
  action();
};

/** @param {number} ops @param {() => void} work @returns {Timing} */
function measure(ops, work) {
  Object.assign(timer, { bracket: "", calls: [], stretches: 0, misuse: "" });
  const before = usage();
  work();
  const [wall, cpu, after] = [wallNs() - before.wall, cpuNs() - before.cpu, usage()];
  const offCore = Math.max(wall - cpu, 1);
  const slept = Math.max(offCore - (after.waited - before.waited || 0), 0);
  const ownShare = after.sleeps === before.sleeps ? 0 : slept / offCore;
  /** @param {Span} span */
  const own = (span) => Math.round(span.running + (span.wall - span.running) * ownShare);
  /** @param {(span: Span) => number} part */
  const sum = (part) => Math.round(timer.calls.reduce((total, span) => total + part(span), 0));
  return {
    ops,
    ns: sum(own),
    wall_ns: sum((span) => span.wall),
    cpu_ns: sum((span) => span.running),
    total_ns: own({ wall, running: Math.min(wall, cpu) }),
    floor_ns: timer.stretches * CLOCK_FLOOR_NS,
    singles: timer.calls.map(own),
  };
}

function checkTimer() {
  if (timer.misuse) throw new Fault({ error: timer.misuse });
}

// Instances

/** @type {WebAssembly.Module | undefined} */
let compiled;
/** @type {Exports} */
let live = {};
/** @type {Exports | undefined} */
let driver;
let closeFiles = () => {};

/**
 * Node's WASI has no read-only folders, and never closes the files that an instance leaves open.
 * @param {Exports} calls @param {number} stdin @returns {Exports}
 */
function guardFiles(calls, stdin) {
  const [NOT_PERMITTED, WRITE_RIGHT, CREATE_OR_TRUNCATE] = [63, 64n, 9];
  const isWritable = new Map(guest.dirs.map((dir, i) => [3 + i, dir.writable]));
  const guarded = { ...calls };
  /** @type {Record<string, number[]>} */
  const folderArguments = {
    fd_filestat_set_times: [0],
    path_create_directory: [0],
    path_filestat_set_times: [0],
    path_link: [0, 4],
    path_remove_directory: [0],
    path_rename: [0, 3],
    path_symlink: [2],
    path_unlink_file: [0],
  };
  for (const [name, positions] of Object.entries(folderArguments)) {
    guarded[name] = (/** @type {number[]} */ ...args) =>
      positions.every((i) => isWritable.get(args[i])) ? calls[name](...args) : NOT_PERMITTED;
  }
  guarded.path_open = (/** @type {any[]} */ ...args) => {
    const writable = isWritable.get(args[0]) ?? false;
    if (!writable && (args[4] & CREATE_OR_TRUNCATE || args[5] & WRITE_RIGHT)) return NOT_PERMITTED;
    // Rights to sync, allocate or resize would have Node open the file for writing too.
    if (!writable) args[5] &= ~0x400101n;
    const errno = calls.path_open(...args);
    if (!errno) isWritable.set(new DataView(live.memory.buffer).getUint32(args[8], true), writable);
    return errno;
  };
  // Our own output files must outlive the guest, in append mode.
  for (const name of ["fd_close", "fd_fdstat_set_flags"]) {
    guarded[name] = (/** @type {number[]} */ ...args) => (args[0] < 3 ? 0 : calls[name](...args));
  }
  guarded.proc_exit = (/** @type {number} */ code) => {
    throw new Exit(code & 0xff);
  };
  closeFiles = () => {
    if (live.memory) [...isWritable.keys()].forEach((fd) => calls.fd_close(fd));
    fs.closeSync(stdin);
  };
  return guarded;
}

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
  const stdin = fs.openSync(guest.stdin ?? "/dev/null", "r");
  const preopens = Object.fromEntries(guest.dirs.map((dir) => [dir.guest, dir.host]));
  const wasi = new WASI({ version: "preview1", args: guest.args, env: guest.env, preopens, stdin });
  /** @type {Record<string, Exports>} */
  const supplied = {
    wasi_snapshot_preview1: guardFiles(wasi.wasiImport, stdin),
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
  if (live.memory instanceof WebAssembly.Memory) wasi.initialize({ exports: { memory: live.memory } });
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
