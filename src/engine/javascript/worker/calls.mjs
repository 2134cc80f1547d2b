// The loop that gives each call a timed span, with its hooks and its check outside.
import { begin, end } from "./timer.mjs";

/** @typedef {Omit<import("../../../../guest/js/wasmbench.js").Case<any, any>, "setup">} Operation */

export const progress = {
  /** The call of this request that is under way, or 0 while loading. */
  call: 0,
  hasWaited: false,
};

/** The profiler knows by this name what to leave out. @template T @param {() => T} work @returns {T} */
const outsideTimer = (work) => work();

/**
 * @param {Operation} operation @param {any} input @param {number} calls
 * @param {(value: any) => void} check @param {"call" | "span"} [bracket]
 */
export async function callByCall(operation, input, calls, check, bracket = "call") {
  for (progress.call = 1; progress.call <= calls; progress.call++) {
    const argument = operation.setupEach ? await outsideTimer(() => operation.setupEach?.(input)) : input;
    begin(bracket);
    /** @type {any} */
    let value = operation.run(argument);
    if (typeof value?.then === "function") {
      progress.hasWaited = true;
      value = await value;
    }
    end();
    outsideTimer(() => check(value));
    if (operation.teardownEach) await outsideTimer(() => operation.teardownEach?.(argument, value));
  }
}
