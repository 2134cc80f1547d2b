// Notices work that a call has started and that goes on after it, where no timer would see it.

import { host } from "./context.mjs";

/** Returns what ends the watch, and says whether the callbacks that are left have grown in number. */
export function watchCallbacks() {
  let left = 0;
  /** @param {any} callback */
  function counted(callback) {
    if (typeof callback !== "function") return callback;
    left++;
    return (/** @type {any[]} */ ...args) => (left--, callback(...args));
  }
  /** @type {ProxyHandler<any>} */
  const adds = { apply: (schedule, self, [callback, ...rest]) => Reflect.apply(schedule, self, [counted(callback), ...rest]) };
  /** @type {ProxyHandler<any>} */
  const removes = { apply: (...all) => (left--, Reflect.apply(...all)) };
  /** @type {[any, string, ProxyHandler<any>][]} */
  const watched = [
    [Promise.prototype, "then", adds],
    [globalThis, "setImmediate", adds],
    [globalThis, "clearImmediate", removes],
    [globalThis, "queueMicrotask", adds],
    [globalThis, "setTimeout", adds],
    [globalThis, "clearTimeout", removes],
  ];
  const undo = watched.filter(([object, name]) => object[name]).map(([object, name, handler]) => {
    const original = object[name];
    object[name] = new Proxy(original, handler);
    return () => (object[name] = original);
  });
  // `await` does not call `then`.
  const stopCounting = host.onContinuation?.(() => left++);
  return () => (stopCounting?.(), undo.forEach((restore) => restore()), left > 0);
}
