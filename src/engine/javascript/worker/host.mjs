// Answers what a guest or its driver tells wasmbench, as worker/host.rs does.
import { host, job } from "./context.mjs";
import { report, wanted } from "./events.mjs";
import { Fault } from "./protocol.mjs";
import { keep, sinceWrong } from "./returned.mjs";
import { begin, control, end, replaceTime, restart, start, stop } from "./timer.mjs";

const [LONGEST_NAME, LONGEST_MESSAGE] = [200, 2000];
/** What leaves a module that calls `wasmbench.suspend`. */
export const SUSPENDED = new Error("it called wasmbench.suspend outside wasmbench_find");

/** The bits of the results, and the blocks, that the driver has told. */
export const told = { results: /** @type {bigint[]} */ ([]), blocks: /** @type {object[]} */ ([]) };

/** @param {string} message @returns {never} */
function trap(message) {
  throw new Error(message);
}

const bitsOf = (/** @type {number} */ double) => new BigInt64Array(Float64Array.of(double).buffer)[0];

/** @param {() => WebAssembly.Memory} memory The guest's first. @param {string[]} texts The driver's. */
export function tellFor(memory, texts) {
  let view = new Uint8Array();
  /** @param {number} at @param {number} length */
  function bytes(at, length) {
    // Growing leaves the old view empty, or with a shared memory, short.
    if (at + length > view.length || !view.length) view = new Uint8Array(memory().buffer);
    return at + length > view.length ? undefined : view.subarray(at, at + length);
  }
  /** @param {number} at @param {number} length */
  const text = (at, length, encoding = "utf-8") =>
    new TextDecoder(encoding).decode(bytes(at, length)?.slice() ?? trap("it gave wasmbench a text that lies outside its memory"));
  /** It has its length in bytes just before it. @param {number} at */
  const assemblyScriptText = (at) =>
    at < 4 ? "" : text(at, new DataView(memory().buffer).getUint32(at - 4, true), "utf-16le");
  const print = (/** @type {number} */ fd) => (/** @type {number} */ at) =>
    host.output.write(fd, new TextEncoder().encode(`${assemblyScriptText(at)}\n`));
  const name = (/** @type {number} */ at, /** @type {number} */ length) => text(at, Math.min(length, LONGEST_NAME));

  /** @type {Record<string, (at: number, length: number, amount: bigint) => bigint | void>} */
  const answers = {
    Start: control("wasmbench.start", false, start),
    Stop: control("wasmbench.stop", true, stop),
    Restart: control("wasmbench.restart", undefined, restart),
    SpanStart: control("bench.start", false, start),
    SpanEnd: control("bench.end", true, stop),
    Elapsed: (_at, _length, ns) => control("wasmbench.elapsed", undefined, () => replaceTime(Number(ns)))(),
    Begin: (bracket) => begin(/** @type {const} */ (["call", "span", "calls"])[bracket - 1]),
    End: end,
    Suspend() {
      throw SUSPENDED;
    },
    Fail: (at, length) => trap(text(at, Math.min(length, LONGEST_MESSAGE))),
    Counting: () => BigInt(wanted),
    Count: (at, length, amount) => report(() => ({ Count: [name(at, length), Number(amount)] })),
    Enter: (at, length) => report(() => ({ Enter: name(at, length) })),
    EnterPart: (number) => report(() => ({ Enter: texts[number] })),
    Leave: () => report(() => "Leave"),
    Bytes: (_at, _length, amount) => report(() => ({ Bytes: Number(amount) })),
    Items: (_at, _length, amount) => report(() => ({ Items: Number(amount) })),
    Allocated: (address, size) => report(() => ({ Allocated: { address, size } })),
    Freed: (address) => report(() => ({ Freed: address })),
    Initialized: () => report(() => "Initialized"),
    Abort: (message, file, line) =>
      trap(message || file ? `abort: ${assemblyScriptText(message)} at ${assemblyScriptText(file)}:${line}` : "abort"),
    Print: print(1),
    PrintError: print(2),
    Seed: () => bitsOf(1),
    DateNow: () => bitsOf(Date.now()),
    PerformanceNow: () => bitsOf(performance.now()),
    Returned: (_at, _length, bits) => void told.results.push(BigInt.asUintN(64, bits)),
    Keep(at, length) {
      if (length === 0xffffffff) length = new Uint8Array(memory().buffer).indexOf(0, at) - at;
      const output = length < 0 ? undefined : bytes(at, length);
      return output ? (keep(output), BigInt(length)) : -1n;
    },
    Differs: () => BigInt(sinceWrong()),
    Block: (at, length) => void told.blocks.push({ start: at, end: at + length }),
    Malformed(at, flaw, length) {
      throw new Fault({ malformed: { flaw, at, length: Number(length), call: 1 } });
    },
    Trap: (number) => trap(texts[number]),
  };
  const byNumber = job.host_calls.map((call) => answers[call]);
  /** @param {number} call @param {number} at @param {number} length @param {bigint} amount */
  return (call, at, length, amount) => byNumber[call](at >>> 0, length >>> 0, amount) ?? 0n;
}
