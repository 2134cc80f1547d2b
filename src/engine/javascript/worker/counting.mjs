// Has a script compile the copies of its modules that count, as inspect/instrument.rs makes them.

import { host, job } from "./context.mjs";
import { Fault } from "./protocol.mjs";
import { areSameBytes } from "./results.mjs";
import { bytesOf } from "./watch.mjs";

const COUNTERS = "wasmbench.count.";
const JAVASCRIPT = 2;
const isForFuel = job.purpose === "fuel";

const copies = await Promise.all((job.setup.code.script?.copies ?? []).map((both) => Promise.all(both.map(host.read))));
/** Those without a copy. @type {Uint8Array[]} */
const others = [];
let reported = 0;
/** By their places. All instances share them. @type {WebAssembly.Global[]} */
const globals = [];
/** @type {number[]} */
let sums = [];
/** @type {import("./context.mjs").Coverage | undefined} */
let coverage;
let isCovering = false;
/** What it has done that no count would show. */
let uncounted = "";

const importsOf = WebAssembly.Module.imports;
WebAssembly.Module.imports = (/** @type {WebAssembly.Module} */ module) => importsOf(module).filter((item) => item.module !== COUNTERS);

/** @param {Uint8Array} bytes */
function base64(bytes) {
  const parts = [];
  for (let at = 0; at < bytes.length; at += 8192) parts.push(Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + 8192)));
  return btoa(parts.join(""));
}

/** @param {number} sign */
function addCounters(sign) {
  globals.forEach((counter, place) => (sums[place] = (sums[place] ?? 0) + sign * Number(counter.value)));
}

/** @param {string} what */
export function refuse(what) {
  uncounted ||= what;
}

export async function countJavaScript() {
  coverage = await host.coverage?.();
}

/** @type {import("./watch.mjs").Changes} */
export const changes = {
  source(source) {
    const bytes = bytesOf(source);
    const copy = copies.find(([original]) => areSameBytes(original, bytes))?.[1];
    // A module that the engine refuses, as a test for a feature may be, is none of the script's.
    if (!copy && !others.some((other) => areSameBytes(other, bytes)) && WebAssembly.validate(bytes)) others.push(bytes.slice());
    return copy ?? source;
  },
  imports(module, imports) {
    if (!isForFuel) return imports;
    const places = importsOf(module).flatMap((item) => (item.module === COUNTERS ? [Number(item.name)] : []));
    if (!places.length && !others.length) refuse("instantiates a module that was compiled elsewhere");
    for (const place of places) globals[place] ??= new WebAssembly.Global({ value: "i64", mutable: true });
    return Object.create(imports ?? null, { [COUNTERS]: { value: globals } });
  },
};

function stopCovering() {
  if (isCovering) coverage?.keep();
  isCovering = false;
}

/** @type {import("./timer.mjs").Watcher & {hasHooks: boolean}} */
export const watcher = {
  hasHooks: false,
  start() {
    addCounters(-1);
    if (!isCovering) coverage?.discard();
    isCovering = true;
  },
  stop() {
    // Asking V8 is slow, and without hooks only our own code runs between two calls.
    if (watcher.hasHooks) stopCovering();
    addCounters(1);
  },
  take() {
    stopCovering();
    if (uncounted) throw new Fault({ error: `it ${uncounted}, whose work cannot be counted; measure its time` });
    const counts = Array.from({ length: Math.max(sums.length, JAVASCRIPT + 1) }, (_, place) => sums[place] ?? 0);
    const new_modules = others.slice(reported).map(base64);
    [sums, reported] = [[], others.length];
    return { counts, new_modules, coverage: coverage?.take() ?? [] };
  },
};
