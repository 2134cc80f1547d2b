// Decides what becomes of the benchmarks that a harness is about to run.
//
// They get their names at run time, so the only way to reach one is to run its file. That stops for
// good where it would run the wanted one, which then sees what had been set up by then.

/**
 * @typedef {import("../../guest/js/wasmbench.js").Case<any, any>} Case
 *
 * @typedef {object} Benchmark
 * @property {any[]} path Its groups' names, and its own. Those that are missing do not count.
 * @property {any} [group] What it has in common with its rivals.
 * @property {boolean} [isBaseline]
 * @property {() => Case | Promise<Case>} prepare Runs its hooks, and gives what to time.
 */

/** Its message says what a file needs and cannot get here. */
export class Unsupported extends Error {}

/** Thrown where a file cannot be made to wait. */
export const STOP = Object.assign(new Error("wasmbench has found its benchmark"), { isStop: true });

export const state = {
  /** Without one, all are listed. @type {string | undefined} */
  wanted: undefined,
  /** @type {(benchmark: Benchmark) => void} */
  onFound: () => {},
  isFound: false,
  /** The file has caught `STOP`, and has gone on to other benchmarks. */
  hasOverrun: false,
  /** Since the last benchmark, the file has read results that nobody has measured. */
  hasReadResults: false,
};

/** Stands for any result, and for any part of one. @type {any} */
export const anyResult = new Proxy(function () {}, {
  get(_, key) {
    state.hasReadResults = true;
    if (key === Symbol.iterator) return [][Symbol.iterator].bind([]);
    if (key === "state") return "completed";
    if (key === Symbol.toPrimitive || key === "toJSON") return () => 1;
    if (["toFixed", "toPrecision", "toString", "toLocaleString"].includes(String(key))) return () => "1";
    return ["then", "error", "aborted"].includes(String(key)) ? undefined : anyResult;
  },
  apply: () => anyResult,
  set: () => true,
});

/** @type {Map<string, number>} */
const repeats = new Map();

/** @param {Benchmark} benchmark */
function nameOf({ path }) {
  const parts = path.filter((part) => (part ?? "") !== "");
  const name = parts.join("/").replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}]/gu, " ") || "anonymous";
  const count = (repeats.get(name) ?? 0) + 1;
  repeats.set(name, count);
  return count > 1 ? `${name} #${count}` : name;
}

/** Returns whether the wanted one is among them. @param {Benchmark[]} benchmarks */
export function offer(benchmarks) {
  if (state.isFound) return (state.hasOverrun = true);
  state.hasReadResults = false;
  const names = benchmarks.map(nameOf);
  for (const [index, benchmark] of benchmarks.entries()) {
    if (state.wanted === undefined) {
      const rivals = benchmarks.filter((other) => other.group === benchmark.group);
      const baseline = rivals.find((other) => other.isBaseline) ?? rivals[0];
      const both = [names[index], baseline === benchmark ? null : names[benchmarks.indexOf(baseline)]];
      process.stdout.write(`\nwasmbench-case ${JSON.stringify(both)}\n`);
    } else if (names[index] === state.wanted) {
      state.isFound = true;
      state.onFound(benchmark);
    }
  }
  return state.isFound;
}

/** @param {Benchmark[]} benchmarks */
export async function offerAndWait(benchmarks) {
  if (offer(benchmarks)) await new Promise(() => {});
}

/** @param {Benchmark[]} benchmarks */
export function offerOrStop(benchmarks) {
  if (offer(benchmarks)) throw STOP;
}
