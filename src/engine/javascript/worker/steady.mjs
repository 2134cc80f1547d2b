// Gives a script clocks and random numbers that are the same in every run, and notices work that
// leaves its thread.

import { host } from "./context.mjs";
import { refuse } from "./counting.mjs";

const START_MS = 1_700_000_000_000;

let readings = 0;
/** It advances only when it is read, so a script that waits for it still ends. */
const nowMs = () => ++readings;

let state = 0x9e3779b9;
/** Xorshift. */
function random() {
  state ^= state << 13;
  state ^= state >>> 17;
  state ^= state << 5;
  return (state >>> 0) / 2 ** 32;
}

/** @param {any} view */
function fill(view, offset = 0, size = view.byteLength - offset) {
  const bytes = new Uint8Array(view.buffer ?? view, (view.byteOffset ?? 0) + offset, size);
  bytes.forEach((_, i) => (bytes[i] = random() * 256));
  return view;
}

const randomUUID = () => "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => ((random() * 16) | 0).toString(16));

/** @param {any} object @param {Record<string, any>} members */
function replace(object, members) {
  for (const [name, value] of Object.entries(members)) Object.defineProperty(object, name, { value, writable: true });
}

/** @param {any} object @param {string[]} names @param {string} what */
function refuseUseOf(object, names, what) {
  /** @type {ProxyHandler<any>} */
  const noting = {
    apply: (...all) => (refuse(what), Reflect.apply(...all)),
    construct: (...all) => (refuse(what), Reflect.construct(...all)),
  };
  for (const name of names.filter((name) => object[name])) replace(object, { [name]: new Proxy(object[name], noting) });
}

replace(Math, { random });
replace(performance, { now: nowMs });
replace(crypto, { getRandomValues: fill, randomUUID });
replace(Date, { now: () => START_MS + nowMs() });
replace(globalThis, {
  Date: new Proxy(Date, {
    construct: (type, args, target) => Reflect.construct(type, args.length ? args : [type.now()], target),
    apply: (type) => new type(type.now()).toString(),
  }),
});
refuseUseOf(globalThis, ["Worker", "SharedWorker"], "starts a worker");

const { builtIn } = host;
if (builtIn) {
  /** @param {number[]} [since] */
  function hrtime([seconds, ns] = [0, 0]) {
    const ms = nowMs() - seconds * 1e3 - ns / 1e6;
    return [Math.floor(ms / 1e3), (ms % 1e3) * 1e6];
  }
  /** @param {number} size @param {(error: null, bytes: Buffer) => void} [done] */
  const randomBytes = (size, done) => (done ? setImmediate(done, null, fill(Buffer.alloc(size))) : fill(Buffer.alloc(size)));
  replace(process, { hrtime: Object.assign(hrtime, { bigint: () => BigInt(nowMs()) * 1_000_000n }) });
  replace(builtIn("crypto"), { randomFillSync: fill, randomBytes, randomUUID });
  refuseUseOf(builtIn("worker_threads"), ["Worker"], "starts a worker");
  refuseUseOf(builtIn("child_process"), ["spawn", "spawnSync", "fork", "exec", "execSync", "execFile", "execFileSync"], "starts a process");
  refuseUseOf(/** @type {any} */ (globalThis).Bun ?? {}, ["spawn", "spawnSync"], "starts a process");
  refuseUseOf(builtIn("vm"), ["createContext", "runInNewContext"], "makes another realm");
  builtIn("module").syncBuiltinESMExports();
}
