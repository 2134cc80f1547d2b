// The values and faults of worker/protocol.rs.

/**
 * @typedef {import("./context.mjs").WasmNumber} WasmNumber
 * @typedef {{returned?: WasmNumber[], exited?: number, trapped?: string}} Ending
 * @typedef {{ops: number, ns: number, wall_ns: number, cpu_ns: number, total_ns: number, floor_ns: number,
 *   singles: number[], was_controlled: boolean, events: any[], blocks?: object[], stacks?: object[][]}} Timing
 * @typedef {{calls: number, n: number, pace: string, keeps_each: boolean}} Batch
 *
 * @typedef {object} Program A core module or a script.
 * @property {() => Promise<void>} [start] Before the memory baseline is taken.
 * @property {(recompile: boolean) => Promise<void>} load
 * @property {() => Promise<{ending: Ending, timing: Timing, phase_ns?: Record<string, number>}>} call
 * @property {(batch: Batch) => Promise<Timing>} batch
 * @property {() => WebAssembly.Memory[]} memories
 * @property {() => Promise<void>} [countJavaScript]
 * @property {(request: string) => Promise<Timing>} [phase]
 */

/** Ends a request with one of the protocol's faults. */
export class Fault {
  /** @param {any} body */
  constructor(body) {
    this.body = body;
  }

  /** The same, for the call with this number. @param {number} call */
  numbered(call) {
    if (this.body.malformed) this.body.malformed.call = call;
    return this;
  }
}

export class Exit {
  /** @param {number} code */
  constructor(code) {
    this.code = code;
  }
}

const scratch = new DataView(new ArrayBuffer(8));

/** @param {WasmNumber} number @returns {number | bigint} */
export function fromBits({ ty, bits }) {
  scratch.setBigUint64(0, BigInt(bits), true);
  if (ty === "i32") return scratch.getInt32(0, true);
  if (ty === "f32") return scratch.getFloat32(0, true);
  return ty === "f64" ? scratch.getFloat64(0, true) : scratch.getBigInt64(0, true);
}

/** @param {string} ty @param {any} value @returns {WasmNumber} */
export function toBits(ty, value) {
  scratch.setBigUint64(0, ty === "i64" ? BigInt(value) : 0n, true);
  if (ty === "i32") scratch.setInt32(0, value, true);
  if (ty === "f32") scratch.setFloat32(0, value, true);
  if (ty === "f64") scratch.setFloat64(0, value, true);
  return { ty, bits: String(scratch.getBigUint64(0, true)) };
}

/** The frames of a stack that are the guest's. Engines differ in how they write them.
 * @param {any} error @returns {string[]} */
export function guestFrames(error) {
  const lines = String(error?.stack ?? "").split("\n").map((line) => line.trim());
  const isOurs = (/** @type {string} */ line) =>
    line.includes(new URL(".", import.meta.url).pathname) || /wasmbench-(driver|supplier)|node:internal|\(native/.test(line);
  return lines.filter((line) => /^at |@/.test(line) && !isOurs(line));
}

/** @param {any} error @returns {Ending} */
export function endingOf(error) {
  if (error instanceof Exit) return { exited: error.code };
  return { trapped: [error?.message ?? "uncaught exception", ...guestFrames(error)].join("\n") };
}
