// The job, and the values and faults of worker/protocol.rs.
"use strict";

const fs = require("node:fs");

/**
 * @typedef {{ty: string, bits: string}} WasmNumber
 * @typedef {{rule: string, bits: string, low: number, high: number}} Rule
 * @typedef {{name: string, params: string[]}} Hook
 * @typedef {{returned?: WasmNumber[], exited?: number, trapped?: string}} Ending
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

/** A path that is not UTF-8 comes as bytes, and Node's WASI takes only text.
 * @param {string} key @param {any} value */
function withTextPaths(key, value) {
  const isBytes = ["host", "stdin"].includes(key) && Array.isArray(value);
  return isBytes ? `/dev/fd/${fs.openSync(Buffer.from(value), "r")}` : value;
}

/** The one argument is a descriptor to read it from. @type {Job} */
const job = JSON.parse(fs.readFileSync(Number(process.argv[2]), "utf8"), withTextPaths);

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

module.exports = { job, Fault, Exit, fromBits, toBits, obeys, endingOf };
