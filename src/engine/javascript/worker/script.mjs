// Drives an export of a script.

import { callByCall, progress } from "./calls.mjs";
import { host, job } from "./context.mjs";
import { report } from "./events.mjs";
import { Fault, guestFrames } from "./protocol.mjs";
import { asNumber, publish, ruleAfter } from "./results.mjs";
import { begin, end, openMeter, watchTimer } from "./timer.mjs";
import { watchCallbacks } from "./unfinished.mjs";
import { liveMemories, phaseNs, uncached, watchWebAssembly } from "./watch.mjs";

/** @typedef {import("../../../../guest/js/wasmbench.js").Case<any, any>} Case */

const { drive } = job;
const script = /** @type {NonNullable<typeof job.setup.code.script>} */ (job.setup.code.script);
const LOOP_FLOOR_NS = 1;
/** A script that misses one of these was written for another kind of runtime. */
const PLATFORM_GLOBALS =
  /\b(require|process|Buffer|global|module|__dirname|__filename|Bun|Deno|window|document|self|location|navigator|XMLHttpRequest|Worker|importScripts|OffscreenCanvas|ImageData)\b/;

/** @type {Case} */
let subject;
/** Of a file that was written for another harness. @type {any} */
let harness;
/** With the case as its `this`. @type {(input: any) => any} */
let run;
/** What `setup` gave. @type {any} */
let input;
/** @type {(value: any) => boolean} */
let isRight = () => true;
let needsCallByCall = true;
let singleCalls = 0;

/** Keeps the compiler from dropping a result that nothing checks. @type {any} */
export let latest;

const counting = ["modules", "fuel"].includes(job.purpose) ? await import("./counting.mjs") : undefined;
// Timed code must meet the engine's own WebAssembly.
if (!["time", "samples"].includes(job.purpose)) {
  watchWebAssembly(counting?.changes ?? (job.purpose === "phases" ? { source: uncached } : {}));
}
if (counting) watchTimer(counting.watcher);
if (job.purpose === "fuel") await import("./steady.mjs");
if (["memory", "fuel"].includes(job.purpose)) {
  // wasm-bindgen frees a forgotten object only when a collection happens to be followed by an idle
  // moment. A busy program has none, so the leak must show, and a count must not depend on that.
  FinalizationRegistry.prototype.register = () => {};
}

/** For a benchmark that needs what no engine offers. @param {string} reason */
const skip = (reason) => new Fault({ deviated: { ending: { trapped: `wasmbench-skip: ${reason}` }, call: progress.call } });

/** @param {any} error @returns {Fault} */
export function faultOf(error) {
  if (error instanceof Fault) return error;
  const excuse = harness?.excuse(error);
  if (excuse) return skip(excuse);
  const isForeign = error instanceof ReferenceError && PLATFORM_GLOBALS.test(error.message);
  if (isForeign || error instanceof WebAssembly.CompileError) return new Fault({ unsupported: String(error) });
  const trapped = [String(error).replaceAll("\n", " "), ...guestFrames(error)].join("\n");
  return new Fault({ deviated: { ending: { trapped }, call: progress.call } });
}

/** wasmbench has read the cases from the script's text. None may go missing that way.
 * @param {Record<string, any>} exports @returns {Case} */
function caseAmong(exports) {
  const unlisted = Object.keys(exports).find((name) => name.startsWith("bench_") && !script.exports.includes(name));
  const found = typeof exports[drive.name] === "function" ? { run: exports[drive.name] } : exports[drive.name];
  const error =
    (unlisted && `its text does not show the export ${unlisted}; export it by name, without \`export *\``) ||
    (typeof found?.run !== "function" && `it must export ${drive.name}, as a function or an object with \`run\``) ||
    (found.sizes && String(found.sizes) !== String(drive.sizes) && `write the sizes of ${drive.name} as in \`sizes: [10, 1000]\``);
  if (error) throw new Fault({ error });
  return found;
}

async function load() {
  const exports = await import(host.urlOf(script.path)).catch((error) => {
    // A browser does not say which import it could not get.
    throw script.obstacle && error instanceof TypeError ? new Fault(script.obstacle) : error;
  });
  if (drive.is_listed) harness = exports.harness;
  subject = harness ? await harness.find(drive.name) : caseAmong(exports);
  run = harness || subject.run === exports[drive.name] ? subject.run : subject.run.bind(subject);
  if (counting) counting.watcher.hasHooks = Boolean(subject.setupEach || subject.teardownEach);
  input = subject.setup ? await subject.setup(drive.size ?? 0) : (drive.size ?? undefined);
}

/** @param {any} value */
function deviate(value) {
  throw new Fault({ deviated: { ending: publish(value), call: progress.call } });
}

/** Returns the calls that are left where a result is wrong. It is small, so that it is compiled soon.
 * @param {(input: any) => any} run @param {(value: any) => boolean} check @param {number} left */
function loop(run, check, left) {
  for (const argument = input; left > 0; left--) {
    const value = run(argument);
    if (!check(value) || left === 1) return (latest = value), check(value) ? 0 : left;
  }
  return 0;
}

/** @param {number} ops */
function together(ops) {
  begin("calls");
  progress.call = 1;
  const left = loop(run, isRight, ops);
  end();
  progress.call = ops - left + 1;
  if (left) deviate(latest);
}

function declareWork() {
  for (const [event, amount] of Object.entries({ Bytes: subject.bytes, Items: subject.items })) {
    const value = () => Math.round(typeof amount === "function" ? amount(input) : Number(amount));
    if (amount !== undefined) report(() => ({ [event]: value() }));
  }
}

/** @type {import("./protocol.mjs").Program} */
export const program = {
  load,
  async call() {
    const finish = openMeter(false);
    let ending = {};
    needsCallByCall = Boolean(subject.setupEach || subject.teardownEach);
    // The first call may start what lasts, such as a timer that empties a cache. The watch slows
    // promises for good, so a worker that is timed goes without.
    const isWatched = ++singleCalls === 2 && !progress.hasWaited && !subject.setupEach && job.purpose !== "time";
    const leavesWork = isWatched ? watchCallbacks() : () => false;
    await callByCall(subject, input, 1, (value) => {
      if (leavesWork() && !progress.hasWaited) throw new Fault({ error: "each call starts work that goes on after it; return a promise of that work" });
      if (harness && value?.overriddenDuration !== undefined) throw skip("it times itself");
      // Other harnesses ignore what a benchmark returns.
      const result = harness ? undefined : value;
      needsCallByCall ||= progress.hasWaited || (!asNumber(result) && result !== undefined);
      if (!harness) isRight = ruleAfter(result);
      ending = publish(result);
    });
    declareWork();
    return { ending, timing: finish(1), phase_ns: phaseNs };
  },
  async batch({ calls, pace, keeps_each }) {
    host.output.clear();
    const finish = openMeter(keeps_each);
    if (needsCallByCall || pace !== "together") {
      await callByCall(subject, input, calls, (value) => void (isRight(value) || deviate(value)));
    } else {
      together(calls);
    }
    declareWork();
    const timing = finish(calls);
    return { ...timing, floor_ns: timing.floor_ns + calls * LOOP_FLOOR_NS };
  },
  countJavaScript: counting?.countJavaScript,
  memories: liveMemories,
};
