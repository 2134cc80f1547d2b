// As much of Vitest's `expect` as benchmarks use to check their results.

import { Unsupported, anyResult } from "./registry.mjs";

/** @param {any} one @param {any} other @returns {boolean} */
function areEqual(one, other) {
  if (Object.is(one, other)) return true;
  if (!one || !other || typeof one !== "object" || typeof other !== "object") return false;
  if (one instanceof ArrayBuffer) return areEqual(new Uint8Array(one), new Uint8Array(other));
  if (one instanceof Date || one instanceof RegExp) return String(one) === String(other);
  if (one instanceof Map || one instanceof Set) return areEqual([...one].sort(), [...other].sort());
  return [...Object.keys(one), ...Object.keys(other)].every((key) => areEqual(one[key], other[key]));
}

/** @type {Record<string | symbol, (actual: any, wanted: any) => boolean>} */
const MATCHERS = {
  toBe: Object.is,
  toEqual: areEqual,
  toStrictEqual: areEqual,
  toBeTruthy: (actual) => Boolean(actual),
  toBeFalsy: (actual) => !actual,
  toBeDefined: (actual) => actual !== undefined,
  toBeUndefined: (actual) => actual === undefined,
  toBeNull: (actual) => actual === null,
  toBeInstanceOf: (actual, wanted) => actual instanceof wanted,
  toBeGreaterThan: (actual, wanted) => actual > wanted,
  toBeGreaterThanOrEqual: (actual, wanted) => actual >= wanted,
  toBeLessThan: (actual, wanted) => actual < wanted,
  toBeLessThanOrEqual: (actual, wanted) => actual <= wanted,
  toHaveLength: (actual, wanted) => actual.length === wanted,
  toContain: (actual, wanted) => actual.includes(wanted),
};

/** @param {any} actual @param {string} [_message] @returns {any} */
export function expect(actual, _message, isNegated = false) {
  /** @param {object} _ @param {string | symbol} key */
  function get(_, key) {
    if (key === "not") return expect(actual, undefined, !isNegated);
    if (!MATCHERS[key]) throw new Unsupported(`it needs Vitest's ${String(key)}`);
    return (/** @type {any} */ wanted) => {
      if (MATCHERS[key](actual, wanted) !== isNegated) return;
      throw new Error(`expected ${actual} ${isNegated ? "not " : ""}${String(key)} ${wanted ?? ""}`);
    };
  }
  // What a file expects of its own times is left to wasmbench's gate.
  return actual === anyResult ? anyResult : new Proxy({}, { get });
}
