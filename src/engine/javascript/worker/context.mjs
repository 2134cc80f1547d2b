// The job, and what the worker needs of the runtime that it is on. An entry file sets both.

/**
 * @typedef {{ty: string, bits: string}} WasmNumber
 * @typedef {{rule: string, bits: string, low: number, high: number}} Rule
 * @typedef {Record<string, any>} Exports
 * @typedef {{name: string, kind: string}} Frame
 *
 * @typedef {{supplier: ?string, preloads: string[], driver: string, texts: string[], memories: string[]}} Driven
 *
 * @typedef {object} Job As in worker/job.rs, with the fields of all its kinds in one.
 * @property {{code: {wasm?: {module: string, kind: {core: Driven}},
 *   script?: {path: string, exports: string[], obstacle: ?object, copies: string[][]}}}} setup
 * @property {{drive: string, span?: boolean, name: string, results: string[], key_to_find: ?WasmNumber,
 *   exchange: ?object, is_listed: boolean, size: ?number, sizes: number[]}} drive
 * @property {string} returned
 * @property {number} ownership
 * @property {boolean} times_instances
 * @property {string[]} host_calls
 * @property {?Rule[]} rules
 * @property {boolean[]} watched
 * @property {{args: string[], env: Record<string, string>, stdin: ?string,
 *   dirs: {host: string, guest: string, writable: boolean}[]}} guest
 * @property {string} purpose
 *
 * @typedef {object} Wasi For one instance.
 * @property {Exports} calls
 * @property {() => void} start To be called once the instance is there.
 * @property {() => void} close
 *
 * @typedef {object} Coverage Each call covers the JavaScript that has run since the one before.
 * @property {() => void} discard
 * @property {() => void} keep
 * @property {() => any[][]} take All that was kept, as in worker/timing.rs.
 *
 * @typedef {object} Host
 * @property {(path: string) => Promise<Uint8Array<ArrayBuffer>>} read
 * @property {(path: string) => string} urlOf
 * @property {{clear(): void, write(fd: number, bytes: Uint8Array): void, digest(fds: number[]): string}} output
 * @property {(memory: () => WebAssembly.Memory) => Wasi} wasi
 * @property {() => number} [cpuNs]
 * @property {() => {waited: number, sleeps: number}} [scheduling] Of this thread.
 * @property {() => void} [collectGarbage]
 * @property {(note: () => void) => Function} [onContinuation] Notes each `await` until the result is called.
 * @property {(linearBytes: number) => number} [heapBytes] Without the linear memories.
 * @property {(name: string) => any} [builtIn] One of Node's own modules.
 * @property {() => Promise<Coverage>} [coverage]
 * @property {<T>(intervalNs: number, work: () => Promise<T>) => Promise<[T, Frame[][]]>} [sample]
 */

/** The output after 1 and 2, which takes the bytes that a call returns. */
export const RETURNED = 3;

/** @type {Job} */
export let job;
/** @type {Host} */
export let host;

/** @param {[Job, Host]} both */
export function configure(...both) {
  [job, host] = both;
}
