// What only Bun has.

import fs from "node:fs";
import { createRequire } from "node:module";
import { job } from "./context.mjs";
import { withoutFiles } from "./wasi.mjs";

const { Bun } = /** @type {any} */ (globalThis);
const { heapSize } = createRequire(import.meta.url)("bun:jsc");
const input = job.guest.stdin ? fs.readFileSync(job.guest.stdin) : new Uint8Array();

/** A module that stands for an imported `.wasm` file, as bundlers make it. Bun would give its path.
 * @param {{path: string}} file */
function asModule({ path }) {
  const module = new WebAssembly.Module(fs.readFileSync(path));
  const from = [...new Set(WebAssembly.Module.imports(module).map((own) => JSON.stringify(own.module)))];
  const names = WebAssembly.Module.exports(module).map((own) => JSON.stringify(own.name));
  const lines = [
    'import { readFileSync } from "node:fs";',
    ...from.map((name, i) => `import * as from${i} from ${name};`),
    `const module = new WebAssembly.Module(readFileSync(${JSON.stringify(path)}));`,
    `const all = new WebAssembly.Instance(module, {${from.map((name, i) => `${name}: from${i}`)}}).exports;`,
    ...names.map((name, i) => `const own${i} = all[${name}]; export { own${i} as ${name} };`),
  ];
  return { contents: lines.join("\n"), loader: "js" };
}

/** It stays alive, as a part of the baseline. @type {WebAssembly.Memory} */
let probe;

/** Bun counts a linear memory as heap, and some versions count its buffer again. */
function copiesOfLinearMemory() {
  const before = (Bun.gc(true), heapSize());
  probe = new WebAssembly.Memory({ initial: 16 });
  const bytes = probe.buffer.byteLength;
  return Math.round(((Bun.gc(true), heapSize()) - before) / bytes);
}

const copies = job.purpose === "memory" && job.setup.code.script ? copiesOfLinearMemory() : 0;

Bun.plugin({ name: "wasm", setup: (/** @type {any} */ build) => void build.onLoad({ filter: /\.wasm$/ }, asModule) });

/** @type {Partial<import("./context.mjs").Host>} */
export const abilities = {
  wasi: (memory) => withoutFiles(memory, input),
  collectGarbage: () => Bun.gc(true),
  heapBytes: (linearBytes) => heapSize() - copies * linearBytes,
};
