// Counts how often each block of a script's JavaScript runs, with V8's precise coverage.

import inspector from "node:inspector";

const OURS = new URL(".", import.meta.url).href;

const session = new inspector.Session();
session.connect();
session.post("Profiler.enable");
session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });

/** By the range, as JSON. @type {Map<string, number>} */
const kept = new Map();

/** V8 answers its own thread at once, and then starts from zero. */
function sinceLastTime() {
  /** @type {import("node:inspector").Profiler.ScriptCoverage[]} */
  let scripts = [];
  session.post("Profiler.takePreciseCoverage", (_, answer) => (scripts = answer.result));
  return scripts.filter(({ url }) => !url.startsWith("node:") && !url.startsWith(OURS));
}

/** @type {import("./context.mjs").Coverage} */
export const coverage = {
  discard: sinceLastTime,
  // Ranges nest, and the innermost one has the count. As differences, they can simply be added up.
  keep() {
    for (const { url, functions } of sinceLastTime()) {
      const ranges = functions.flatMap((one) => one.ranges);
      ranges.sort((one, other) => one.startOffset - other.startOffset || other.endOffset - one.endOffset);
      const around = [{ endOffset: Infinity, count: 0 }];
      for (const range of ranges) {
        while (around[0].endOffset <= range.startOffset) around.shift();
        const key = JSON.stringify([url, range.startOffset, range.endOffset]);
        kept.set(key, (kept.get(key) ?? 0) + range.count - around[0].count);
        around.unshift(range);
      }
    }
  },
  take() {
    const all = [...kept].filter(([, times]) => times).map(([key, times]) => [...JSON.parse(key), times]);
    kept.clear();
    return all;
  },
};
