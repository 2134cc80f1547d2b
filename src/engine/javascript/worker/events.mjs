// What a guest reports in a counting pass. The parent adds it up, with worker/tally.rs.
import { job } from "./context.mjs";
import { Fault } from "./protocol.mjs";

const MOST_EVENTS = 2_000_000;

/** The answer to `wasmbench.counting`. */
export const wanted = ["events", "allocations"].indexOf(job.purpose) + 1;
/** Each with its nanosecond. @type {[number, any][]} */
const events = [];
/** What we have spent on events, which belongs to no span. */
let overheadMs = 0;

/** `event` is asked only in a counting pass. @param {() => any} event */
export function report(event) {
  if (!wanted) return;
  const began = performance.now();
  if (events.length <= MOST_EVENTS) events.push([Math.round((began - overheadMs) * 1e6), event()]);
  overheadMs += performance.now() - began;
}

export function takeEvents() {
  if (events.length > MOST_EVENTS) throw new Fault({ error: "it reports too much for a JavaScript engine to pass on" });
  return events.splice(0);
}
