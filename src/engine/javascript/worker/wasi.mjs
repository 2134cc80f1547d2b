// WASI preview 1 without files, for the runtimes that have none of their own.

import { host, job } from "./context.mjs";
import { Exit, Fault } from "./protocol.mjs";

const [SUCCESS, BAD_DESCRIPTOR, NOT_SUPPORTED, NOT_SEEKABLE] = [0, 8, 58, 70];
const REGULAR_FILE = 4;
const [SUBSCRIPTION_BYTES, EVENT_BYTES] = [48, 32];

/** @param {() => WebAssembly.Memory} memory @param {Uint8Array} input @returns {import("./context.mjs").Wasi} */
export function withoutFiles(memory, input) {
  const view = () => new DataView(memory().buffer);
  const bytes = (/** @type {number} */ at, /** @type {number} */ length) =>
    new Uint8Array(memory().buffer, at >>> 0, length >>> 0);
  const get = (/** @type {number} */ at) => view().getUint32(at >>> 0, true);
  const put = (/** @type {number} */ at, /** @type {number} */ value) => view().setUint32(at >>> 0, value, true);
  const putLong = (/** @type {number} */ at, /** @type {number} */ value) =>
    view().setBigUint64(at >>> 0, BigInt(Math.round(value)), true);
  const now = (/** @type {number} */ clock) => (performance.now() + (clock ? 0 : performance.timeOrigin)) * 1e6;

  /** @param {string} kind @param {string[]} texts */
  function strings(kind, texts) {
    const all = texts.map((text) => new TextEncoder().encode(`${text}\0`));
    return {
      [`${kind}_sizes_get`](/** @type {number} */ count, /** @type {number} */ size) {
        put(count, all.length);
        put(size, all.reduce((sum, own) => sum + own.length, 0));
      },
      [`${kind}_get`](/** @type {number} */ list, /** @type {number} */ at) {
        for (const [i, own] of all.entries()) {
          put(list + 4 * i, at);
          bytes(at, own.length).set(own);
          at += own.length;
        }
      },
    };
  }

  /** @param {number[]} fds @param {(buffer: Uint8Array, fd: number) => number} move */
  const transfer = (fds, move) => (/** @type {number[]} */ ...[fd, vectors, count, total]) => {
    if (!fds.includes(fd)) return BAD_DESCRIPTOR;
    let moved = 0;
    for (let i = 0; i < count; i++) moved += move(bytes(get(vectors + 8 * i), get(vectors + 8 * i + 4)), fd);
    put(total, moved);
  };

  /** @param {number} size @param {number} kindAt */
  const describe = (size, kindAt) => (/** @type {number} */ fd, /** @type {number} */ at) => {
    if (fd > 2) return BAD_DESCRIPTOR;
    bytes(at, size).fill(0)[kindAt] = REGULAR_FILE;
  };

  /** Every event is due at once, but for a lone clock, which is waited for. @param {number[]} args */
  function poll(...[subscriptions, events, count, total]) {
    for (let i = 0; i < count; i++) {
      const [from, to] = [subscriptions + SUBSCRIPTION_BYTES * i, events + EVENT_BYTES * i];
      const kind = bytes(from + 8, 1)[0];
      if (!kind && count === 1) {
        const isAbsolute = bytes(from + 40, 1)[0] & 1;
        const ns = Number(view().getBigUint64((from + 24) >>> 0, true)) - (isAbsolute ? now(get(from + 16)) : 0);
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ns / 1e6);
      }
      bytes(to, EVENT_BYTES).fill(0).set(bytes(from, 8));
      bytes(to + 10, 1)[0] = kind;
    }
    put(total, count);
  }

  /** @type {Record<string, (...args: any[]) => number | void>} */
  const calls = {
    ...strings("args", job.guest.args),
    ...strings("environ", Object.entries(job.guest.env).map(([name, value]) => `${name}=${value}`)),
    clock_res_get: (_, at) => putLong(at, 1000),
    clock_time_get: (clock, _, at) => putLong(at, now(clock)),
    fd_close() {},
    fd_fdstat_get: describe(24, 0),
    fd_filestat_get: describe(64, 16),
    fd_prestat_get: (fd, at) => (fd === 3 ? void (put(at, 0), put(at + 4, 1)) : BAD_DESCRIPTOR),
    // With a folder to look in, a guest that wants a file asks for it, and is then skipped.
    fd_prestat_dir_name: (_, at) => void (bytes(at, 1)[0] = "/".charCodeAt(0)),
    fd_read: transfer([0], (buffer) => {
      const next = input.subarray(0, buffer.length);
      input = input.subarray(next.length);
      buffer.set(next);
      return next.length;
    }),
    fd_seek: () => NOT_SEEKABLE,
    fd_write: transfer([1, 2], (buffer, fd) => (host.output.write(fd, buffer), buffer.length)),
    poll_oneoff: poll,
    proc_exit(code) {
      throw new Exit(code & 0xff);
    },
    random_get(at, length) {
      for (let done = 0; done < length; done += 65536) {
        bytes(at + done, length - done).set(crypto.getRandomValues(new Uint8Array(Math.min(length - done, 65536))));
      }
    },
    sched_yield() {},
  };
  /** @param {string} name */
  const supply = (name) => (/** @type {any[]} */ ...args) => {
    if (name.startsWith("path_")) throw new Fault({ unsupported: "it opens a file, and there are none here" });
    if (name === "fd_fdstat_get" && args[0] === 3) return bytes(args[1], 24).fill(0xff, 8).set([3, 0, 0, 0]), SUCCESS;
    return name in calls ? (calls[name](...args) ?? SUCCESS) : NOT_SUPPORTED;
  };
  return { calls: new Proxy({}, { get: (_, name) => supply(String(name)) }), start() {}, close() {} };
}
