// What wasmbench's script for a harness's file imports.

import benchmark from "./benchmark.mjs";
import * as mitata from "./mitata.mjs";
import { STOP, Unsupported, state } from "./registry.mjs";
import * as tinybench from "./tinybench.mjs";
import * as vitest from "./vitest.mjs";

/** For the files that `require` them. */
Object.assign(globalThis, { [Symbol.for("wasmbench")]: { benchmark, mitata, tinybench, vitest } });

/** The reason to skip a benchmark, if the error is none of its file's fault. @param {any} error */
function excuse(error) {
  const message = String(error?.message ?? error);
  if (error instanceof Unsupported) return message;
  if (error instanceof SyntaxError && /(vitest|tinybench|mitata|benchmark)\.mjs/.test(message)) {
    return `it imports what our stand-in lacks: ${message}`;
  }
  if (state.wanted === undefined && error instanceof ReferenceError && /^(window|document|self|Bun|Deno) /.test(message)) {
    return `benchmarks are listed on Node, where ${message}`;
  }
  // Made-up results cause none of these.
  const isFilesOwn = error instanceof WebAssembly.RuntimeError || /^(ENOENT|(ERR_)?MODULE_NOT_FOUND)$/.test(error?.code);
  const isReporting = !state.isFound && state.hasReadResults && !isFilesOwn;
  return isReporting ? `it stops while it reports results, so any later benchmarks are missing: ${message}` : undefined;
}

/** Gives a file what it would have as the program of `npm run`. @param {URL} file @param {URL} packageFolder */
async function welcome(file, packageFolder) {
  const [{ createRequire }, { fileURLToPath }] = await Promise.all([import("node:module"), import("node:url")]);
  const [__filename, __dirname] = [file, new URL(".", file)].map((url) => fileURLToPath(url));
  Object.assign(globalThis, { __filename, __dirname, require: createRequire(__filename) });
  process.argv[1] = __filename;
  process.chdir(fileURLToPath(packageFolder));
  const { exit } = process;
  process.exit = (code) => {
    if (state.isFound && code) throw STOP;
    if (code) throw new Error(`it exits with ${code}`);
    return exit(code);
  };
  return exit;
}

/** @param {() => Promise<unknown>} load @param {URL} file @param {URL} packageFolder */
export async function harnessOf(load, file, packageFolder) {
  const exit = file.protocol === "file:" ? await welcome(file, packageFolder) : undefined;
  const run = () => load().then(vitest.runCollected);
  if (exit && process.env.WASMBENCH_LISTS) {
    process.on("uncaughtException", (error) => {
      const reason = excuse(error);
      if (reason) process.stdout.write(`\nwasmbench-skip ${reason}\n`);
      console.error(error);
      exit(1);
    });
    // A timer or a pool of workers that was left behind would keep the process alive.
    run().then(() => vitest.hasCollected() && exit(0));
  }
  /** @param {string} name @returns {Promise<import("./registry.mjs").Case>} */
  async function find(name) {
    state.wanted = name;
    /** @type {import("./registry.mjs").Benchmark} */
    const found = await new Promise((resolve, reject) => {
      state.onFound = resolve;
      run().catch(reject);
    });
    if (state.hasOverrun) throw new Unsupported("its file catches errors and goes on, so it cannot be stopped at a benchmark");
    return found.prepare();
  }
  return { find, excuse };
}
