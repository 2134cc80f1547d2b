// What a core module may import, as in worker/wasm/link.rs.

import { host, job } from "./context.mjs";
import { Fault, fromBits } from "./protocol.mjs";
import { begin, control, replaceTime, start, stop } from "./timer.mjs";

/** @typedef {import("./context.mjs").Exports} Exports */

/** What leaves a module that calls `wasmbench.suspend`. */
export const SUSPENDED = new Error("it called wasmbench.suspend outside wasmbench_find");
/** There is no counting pass here. */
const REPORTS = ["counting", "count", "enter", "leave", "bytes", "items", "allocated", "freed"];

/** @param {import("./context.mjs").Import} item */
function standIn({ module, name, kind, type }) {
  if (kind === "memory") return new WebAssembly.Memory(type);
  if (kind === "table") return new WebAssembly.Table(type);
  if (kind === "global") return new WebAssembly.Global(type);
  if (kind !== "function") throw new Fault({ unsupported: `cannot supply ${module}.${name} here` });
  const zeroes = type.map((/** @type {string} */ ty) => (ty === "other" ? null : fromBits({ ty, bits: "0" })));
  return () => {
    if (job.code.wasm.stub !== "zero") throw new Error(`it called the stubbed import ${module}.${name}`);
    return zeroes.length > 1 ? zeroes : zeroes[0];
  };
}

/** @param {Exports} wasiCalls @param {() => WebAssembly.Memory} memory @returns {Record<string, Exports>} */
export function importsFor(wasiCalls, memory) {
  /** @param {string} encoding @param {number} at @param {number} length */
  const text = (encoding, at, length) =>
    new TextDecoder(encoding).decode(new Uint8Array(memory().buffer, at >>> 0, length).slice());
  /** AssemblyScript's strings have their length in bytes in front. @param {number} fd */
  const printer = (fd) => (/** @type {number} */ at) => {
    const length = new DataView(memory().buffer).getUint32((at >>> 0) - 4, true);
    host.output.write(fd, new TextEncoder().encode(`${text("utf-16le", at, length)}\n`));
  };
  /** @type {Record<string, Exports>} */
  const supplied = {
    wasi_snapshot_preview1: wasiCalls,
    wasmbench: {
      start: control("wasmbench.start", false, start),
      stop: control("wasmbench.stop", true, stop),
      restart: control("wasmbench.restart", undefined, () => begin("call")),
      elapsed: control("wasmbench.elapsed", undefined, (ns) => replaceTime(Number(ns))),
      suspend() {
        throw SUSPENDED;
      },
      fail(/** @type {number} */ at, /** @type {number} */ length) {
        throw new Error(text("utf-8", at, Math.min(length >>> 0, 2000)));
      },
      ...Object.fromEntries(REPORTS.map((name) => [name, () => 0])),
    },
    bench: { start: control("bench.start", false, start), end: control("bench.end", true, stop) },
    env: {
      abort() {
        throw new Error("abort");
      },
      seed: () => 1,
      trace() {},
      "Date.now": Date.now,
      "performance.now": () => performance.now(),
      ...Object.fromEntries(["log", "info", "debug"].map((name) => [`console.${name}`, printer(1)])),
      ...Object.fromEntries(["warn", "error"].map((name) => [`console.${name}`, printer(2)])),
      emscripten_notify_memory_growth() {},
    },
  };
  /** @type {Record<string, Exports>} */
  const imports = Object.create(null);
  for (const item of job.code.wasm.imported) {
    const own = item.kind === "function" && supplied[item.module]?.[item.name];
    if (!own && item.module.startsWith("wasi_") && !job.code.wasm.stub) {
      throw new Fault({ unsupported: `it has no ${item.module}.${item.name}` });
    }
    (imports[item.module] ??= Object.create(null))[item.name] = own || standIn(item);
  }
  return imports;
}
