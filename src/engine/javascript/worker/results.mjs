// What a script's case returns, as wasmbench sees it: a number, output, or nothing.

import { RETURNED, host, job } from "./context.mjs";
import { toBits } from "./protocol.mjs";

/** @type {Record<string, (value: number | bigint) => boolean>} */
const FITS = {
  i32: (value) => isWhole(value) && value >= -(2 ** 31) && value < 2 ** 32,
  i64: (value) => isWhole(value) && value >= -(2n ** 63n) && value < 2n ** 64n,
  f32: (value) => Object.is(Math.fround(Number(value)), value),
  f64: (value) => typeof value === "number",
};

/** @param {number | bigint} value */
const isWhole = (value) => typeof value === "bigint" || (Number.isInteger(value) && !Object.is(value, -0));

/** JavaScript's numbers have no type, so one takes that of the expectation if it fits.
 * @param {any} result @returns {import("./context.mjs").WasmNumber | undefined} */
export function asNumber(result) {
  const value = typeof result === "boolean" ? Number(result) : result;
  if (typeof value !== "number" && typeof value !== "bigint") return undefined;
  const own = typeof value === "bigint" ? "i64" : Object.is(value, value | 0) ? "i32" : "f64";
  const ty = [...job.drive.results, own].find((ty) => FITS[ty](value));
  return ty ? toBits(ty, ty === "i64" ? value : Number(value)) : undefined;
}

/** @param {any} value @returns {string | Uint8Array | undefined} */
export function asOutput(value) {
  if (typeof value === "string" || value instanceof Uint8Array) return value;
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  if (typeof value === "bigint") return String(value);
  const isPlain = Array.isArray(value) || (value && Object.getPrototypeOf(value) === Object.prototype);
  try {
    return isPlain ? JSON.stringify(value, withContents) : undefined;
  } catch {
    // It has a cycle.
    return undefined;
  }
}

/** JSON would show each of these as `{}` or `null`, or refuse it. @param {string} _key @param {any} value */
function withContents(_key, value) {
  if (value instanceof Map || value instanceof Set) return [...value];
  if (value instanceof ArrayBuffer || value instanceof DataView) return [.../** @type {Uint8Array} */ (asOutput(value))];
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  return typeof value === "bigint" || value instanceof RegExp || value instanceof Error ? String(value) : value;
}

/** Hands a result to the parent. What the script has printed no longer counts.
 * @param {any} value @returns {import("./protocol.mjs").Ending} */
export function publish(value) {
  const number = asNumber(value);
  const output = number ? undefined : asOutput(value);
  host.output.clear();
  if (output) host.output.write(RETURNED, typeof output === "string" ? new TextEncoder().encode(output) : output);
  return { returned: number ? [number] : [] };
}

/** @param {Uint8Array} one @param {Uint8Array} other */
export function areSameBytes(one, other) {
  if (one.length !== other.length) return false;
  if (globalThis.Buffer) return Buffer.compare(one, other) === 0;
  for (let i = 0; i < one.length; i++) if (one[i] !== other[i]) return false;
  return true;
}

/** Without a rule, a number must be the one that the parent has judged.
 * @param {import("./context.mjs").Rule | undefined} rule @param {any} judged @returns {(value: any) => boolean} */
export function numberRule(rule, judged) {
  if (rule?.rule === "between") return (value) => value >= rule.low && value <= rule.high;
  return rule?.rule === "any" ? () => true : (value) => Object.is(value, judged);
}

/** What every later result of a script is held to, given the one that the parent has judged.
 * @param {any} judged @returns {(value: any) => boolean} */
export function ruleAfter(judged) {
  const rule = job.rules?.[0];
  if (!job.watched[RETURNED - 1] && !rule) return () => true;
  if (asNumber(judged)) return numberRule(rule, judged);
  const output = asOutput(judged);
  if (!(output instanceof Uint8Array)) return (value) => asOutput(value) === output;
  // A view of the module's memory would change with the next call.
  const copy = new Uint8Array(output);
  return (value) => {
    const own = asOutput(value);
    return own instanceof Uint8Array && areSameBytes(own, copy);
  };
}
