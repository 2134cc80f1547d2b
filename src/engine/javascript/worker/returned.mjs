// The bytes that a plug-in's calls return, as in worker/returned.rs.
import { RETURNED, host, job } from "./context.mjs";
import { areSameBytes } from "./results.mjs";

const [WAITING_BYTES, MOST_WAITING] = [16 << 10, 64];

/** Of the call that the parent judged. */
let judged = new Uint8Array();
let waiting = new Uint8Array();
/** @type {number[]} */
const ends = [0];

/** @param {Uint8Array} bytes */
export function keep(bytes) {
  const start = ends[ends.length - 1];
  if (start + bytes.length > waiting.length) {
    const larger = new Uint8Array(Math.max(start + bytes.length, WAITING_BYTES));
    larger.set(waiting);
    waiting = larger;
  }
  waiting.set(bytes, start);
  ends.push(start + bytes.length);
}

/** What waits goes to the parent, and is what later calls are held to. */
export function handOver() {
  if (ends.length > 1) host.output.write(RETURNED, (judged = waiting.slice(0, ends[1])));
  ends.length = 1;
}

export const mostPerSpan = () => Math.min(Math.floor(WAITING_BYTES / judged.length) || 1, MOST_WAITING);

/** How many operations ago the first wrong one began, or 0. Its bytes go to the parent. */
export function sinceWrong() {
  const each = ends.slice(1).map((end, i) => waiting.subarray(ends[i], end));
  const wrong = job.watched[RETURNED - 1] ? each.findIndex((bytes) => !areSameBytes(bytes, judged)) : -1;
  ends.length = 1;
  if (wrong < 0) return 0;
  host.output.write(RETURNED, each[wrong]);
  return each.length - wrong;
}
