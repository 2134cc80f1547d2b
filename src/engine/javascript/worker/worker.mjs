// Answers wasmbench's requests, on any JavaScript runtime.

import { progress } from "./calls.mjs";
import { host, job } from "./context.mjs";
import { Fault } from "./protocol.mjs";

/** @typedef {import("./protocol.mjs").Batch & {request: string, recompile: boolean, interval_ns: number}} Request */

const isScript = Boolean(job.setup.code.script);
const { program, faultOf } = await (isScript ? import("./script.mjs") : import("./module.mjs"));
let samplingIntervalNs = 0;
/** Before the script is loaded. @type {number | undefined} */
let ownHeapBytes;
/** Fails the request that is under way. @type {(error: any) => void} */
let fail = () => {};

/** For an exception or a rejection that nothing has caught. @param {any} error */
export function failRequest(error) {
  // A harness's stand-in throws that to stop a file at its benchmark.
  if (!error?.isStop) fail(error);
}

/** A rejection is noticed, and a weak reference lets go, only between two turns of the event loop. */
const nextTurn = () => new Promise((resolve) => (globalThis.setImmediate ?? setTimeout)(resolve));

async function held() {
  // Dropped instances would otherwise count as memory.
  const measure = () => program.memories().map((memory) => memory.buffer.byteLength);
  // Making a memory's buffer changes what Bun counts, so that comes before the collection.
  const count = measure().length;
  if (job.purpose !== "time") await nextTurn();
  if (job.purpose === "memory" || count > 1 && job.purpose === "fuel") host.collectGarbage?.();
  const sizes = measure();
  const linear = isScript && !sizes.length ? undefined : sizes.reduce((sum, bytes) => sum + bytes, 0);
  const all = isScript && job.purpose === "memory" ? host.heapBytes?.(linear ?? 0) : undefined;
  const heap = all && Math.max(all - (ownHeapBytes ??= all), 0);
  return { linear_bytes: linear, memory_bytes: sizes, heap_bytes: heap };
}

/** @param {Request} request @returns {Promise<object | null>} */
async function perform(request) {
  progress.call = 0;
  switch (request.request) {
    case "start":
      await program.start?.();
      return await held(), null;
    case "load":
      await program.load(request.recompile);
      return held();
    case "call":
      return { ...(await program.call()), held: await held() };
    case "batch": {
      if (!samplingIntervalNs || !host.sample) return program.batch(request);
      const [timing, stacks] = await host.sample(samplingIntervalNs, () => program.batch(request));
      return { ...timing, stacks: stacks.map((frames) => frames.map((frame) => ({ Named: frame }))) };
    }
    case "count_java_script":
      await program.countJavaScript?.();
      return null;
    case "sample_every":
      samplingIntervalNs = request.interval_ns;
      return null;
    default:
      if (!program.phase) throw new Fault({ unsupported: `it has no ${request.request}` });
      return program.phase(request.request);
  }
}

/** @param {string} line @returns {Promise<{reply: string, showsOutput: boolean}>} */
export async function answer(line) {
  const request = JSON.parse(line);
  try {
    const done = await new Promise((resolve, reject) => {
      fail = reject;
      perform(request).then(resolve, reject);
    });
    return { reply: JSON.stringify({ Ok: done }), showsOutput: request.request === "call" };
  } catch (error) {
    return { reply: JSON.stringify({ Err: faultOf(error).body }), showsOutput: true };
  }
}
