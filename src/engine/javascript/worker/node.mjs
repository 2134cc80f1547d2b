// What only Node has: V8's flags and profiler, and a WASI with files.

import fs from "node:fs";
import v8 from "node:v8";
import { WASI } from "node:wasi";
import { job } from "./context.mjs";

// Left alone, V8 tiers up on another thread, at a time of its own choosing. From version 13, its top
// tier inlines by what the first tier has seen, so each function runs there once. With any larger
// budget, compiling would fall into measured calls. Before 13, the first tier can be left out.
// Start-up, though, is measured as users get it, and a count does not depend on the tier.
if (!["phases", "modules", "fuel"].includes(job.purpose)) {
  const tiers = parseInt(process.versions.v8) >= 13
    ? "--wasm-sync-tier-up --wasm-tiering-budget=1"
    : "--no-liftoff --no-wasm-tier-up --no-wasm-dynamic-tiering";
  v8.setFlagsFromString(`--no-wasm-lazy-compilation ${tiers}`);
}

const files = job.setup.code.script ? undefined : await import("./node-files.mjs");
// Once used, Node's own lazy loading belongs to the memory baseline.
new WASI({ version: "preview1" });
new WebAssembly.Instance(new WebAssembly.Module(Buffer.from("\0asm\x01\0\0\0")));
if (job.setup.code.script && ["memory", "modules", "fuel"].includes(job.purpose)) await loadFetch();

/** Node's `fetch` compiles a module, which is not the script's, and takes some 20 MB until it is done. */
async function loadFetch() {
  const { compile } = WebAssembly;
  /** @type {Promise<WebAssembly.Module>[]} */
  const compiling = [];
  WebAssembly.compile = (bytes) => (compiling[compiling.length] = compile(bytes));
  new Response("");
  WebAssembly.compile = compile;
  await Promise.allSettled(compiling);
}

/** @type {Partial<import("./context.mjs").Host>} */
export const abilities = {
  wasi(memory) {
    const { args, env, dirs, stdin: input } = job.guest;
    const preopens = Object.fromEntries(dirs.map((dir) => [dir.guest, dir.host]));
    const wasi = new WASI({ version: "preview1", args, env, preopens, stdin: fs.openSync(input ?? "/dev/null", "r") });
    const [calls, close] = /** @type {NonNullable<typeof files>} */ (files).guardFiles(wasi.wasiImport, memory);
    let hasStarted = false;
    function start() {
      // Without a memory, WASI takes no call, not even to close its folders.
      const own = memory() instanceof WebAssembly.Memory ? memory() : new WebAssembly.Memory({ initial: 1 });
      wasi.initialize({ exports: { memory: own } });
      hasStarted = true;
    }
    return { calls, start, close: () => void (hasStarted && close()) };
  },
  onContinuation: (note) => v8.promiseHooks.onInit((_, parent) => parent !== undefined && note()),
  collectGarbage: () => globalThis.gc?.(),
  heapBytes() {
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    return heapUsed + arrayBuffers;
  },
  coverage: async () => (await import("./node-coverage.mjs")).coverage,
  sample: job.purpose === "samples" ? (await import("./node-profiler.mjs")).sample : undefined,
};
