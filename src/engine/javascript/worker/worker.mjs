// Answers wasmbench's requests, on any JavaScript runtime.

import { host, job } from "./context.mjs";
import { Fault } from "./protocol.mjs";

/**
 * @typedef {import("./protocol.mjs").Answer} Answer
 * @typedef {{request: string, recompile: boolean, ops: number, singly: boolean, interval_ns: number}} Request
 */

const scripts = job.code.script ? await import("./script.mjs") : undefined;
const { program } = scripts ?? (await import("./module.mjs"));

let samplingIntervalNs = 0;
/** Before the script is loaded. @type {number | undefined} */
let ownHeapBytes;
/** Fails the request that is under way. @type {(error: any) => void} */
let fail = () => {};

/** For an exception or a rejection that nothing has caught. @param {any} error */
export const failRequest = (error) => fail(error);

/** @returns {Answer} */
function memory() {
  // Dropped instances would otherwise count as memory.
  if (job.purpose === "memory") host.collectGarbage?.();
  const sizes = program.memories().map((own) => own.buffer.byteLength);
  const all = scripts && job.purpose === "memory" ? host.heapBytes?.() : undefined;
  const heap = all && Math.max(all - (ownHeapBytes ??= all), 0);
  const linear = scripts && !sizes.length ? undefined : sizes.reduce((sum, bytes) => sum + bytes, 0);
  return { linear_bytes: linear, memory_bytes: sizes, heap_bytes: heap };
}

/** @param {Request} request @returns {Promise<Answer>} */
async function perform(request) {
  const batch = () => program.batch(request.ops, request.singly);
  switch (request.request) {
    case "start":
      return memory();
    case "load":
      await program.load(request.recompile);
      return memory();
    case "call":
      return { ...(await program.call()), ...memory() };
    case "batch": {
      if (!samplingIntervalNs || !host.sample) return { timing: await batch() };
      const [timing, stacks] = await host.sample(samplingIntervalNs, batch);
      return { timing: { ...timing, stacks: stacks.map((frames) => frames.map((frame) => ({ Named: frame }))) } };
    }
    case "sample_every":
      samplingIntervalNs = request.interval_ns;
      return {};
    default:
      if (!program.phase) throw new Fault({ unsupported: `it has no ${request.request}` });
      return program.phase(request);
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
    const fault = scripts ? scripts.faultOf(error) : error;
    const body = fault instanceof Fault ? fault.body : { error: String(fault) };
    return { reply: JSON.stringify({ Err: body }), showsOutput: true };
  }
}
