// The job, and what the worker needs of the runtime that it is on. An entry file sets both.

/**
 * @typedef {{ty: string, bits: string}} WasmNumber
 * @typedef {{rule: string, bits: string, low: number, high: number}} Rule
 * @typedef {{name: string, params: string[]}} Hook
 * @typedef {{module: string, name: string, kind: string, type: any}} Import
 * @typedef {Record<string, any>} Exports
 * @typedef {{name: string, kind: string}} Frame
 *
 * @typedef {object} Job As in worker/protocol.rs, with the fields of all its kinds in one.
 * @property {{wasm: {module: string, driver: ?string, memories: string[], stub: ?string, imported: Import[]},
 *   script: ?{path: string, exports: string[], obstacle: ?object}}} code
 * @property {{drive: string, span?: boolean, name: string, args: WasmNumber[], count_type: ?string,
 *   results: string[], initialize: ?Hook, setup_once: ?Hook, key_to_find: ?WasmNumber, setup_each: ?Hook,
 *   teardown_each: ?Hook, size: ?number, sizes: number[]}} drive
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
 * @typedef {object} Host
 * @property {(path: string) => Promise<Uint8Array<ArrayBuffer>>} read
 * @property {(path: string) => string} urlOf
 * @property {{clear(): void, write(fd: number, bytes: Uint8Array): void, digest(fds: number[]): string}} output
 * @property {(memory: () => WebAssembly.Memory) => Wasi} wasi
 * @property {() => number} [cpuNs]
 * @property {() => {waited: number, sleeps: number}} [scheduling] Of this thread.
 * @property {() => void} [collectGarbage]
 * @property {() => number} [heapBytes]
 * @property {<T>(intervalNs: number, work: () => Promise<T>) => Promise<[T, Frame[][]]>} [sample]
 */

/** @type {Job} */
export let job;
/** @type {Host} */
export let host;

/** @param {Job} ownJob @param {Host} ownHost */
export function configure(ownJob, ownHost) {
  [job, host] = [ownJob, ownHost];
}
