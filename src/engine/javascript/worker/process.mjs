// The entry on Node and Bun, whose process has taken the place of wasmbench's own worker.

import crypto from "node:crypto";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { configure } from "./context.mjs";

/** A path that is not UTF-8 comes as bytes, and Node's WASI takes only text.
 * @param {string} key @param {any} value */
function withTextPaths(key, value) {
  const isBytes = ["host", "stdin"].includes(key) && Array.isArray(value);
  return isBytes ? `/dev/fd/${fs.openSync(Buffer.from(value), "r")}` : value;
}

/** To wasmbench. */
const socket = Number(process.argv.pop());
/** The argument is a descriptor to read it from. @type {import("./context.mjs").Job} */
const job = JSON.parse(fs.readFileSync(Number(process.argv.pop()), "utf8"), withTextPaths);
/** By the number of the output. */
const descriptors = [0, 1, 2, fs.openSync(job.returned, "a")];
const chunk = Buffer.alloc(65536, 1);

/** @param {string} file @param {RegExp} pattern @returns {number} NaN where there is no such file */
function threadCounter(file, pattern) {
  try {
    return Number(pattern.exec(fs.readFileSync(`/proc/thread-self/${file}`, "latin1"))?.[1]);
  } catch {
    return NaN;
  }
}

/** @param {number[]} fds */
function digest(fds) {
  if (!fds.length) return "";
  const hash = crypto.createHash("sha256");
  for (const fd of fds) {
    let position = 0;
    for (let length; (length = fs.readSync(fd, chunk, 0, chunk.length, position)); position += length) {
      hash.update(chunk.subarray(0, length));
    }
    hash.update(`${position}`);
  }
  return hash.digest("hex");
}

/** What a script written for a browser, or by an old Emscripten, takes for granted. @param {string} script */
function welcome(script) {
  const fetchRemote = globalThis.fetch;
  /** @param {any} resource @param {any} [options] */
  async function fetch(resource, options) {
    const url = new URL(resource?.url ?? resource, pathToFileURL(script));
    if (url.protocol !== "file:") return fetchRemote(resource, options);
    const headers = { "content-type": url.pathname.endsWith(".wasm") ? "application/wasm" : "text/plain" };
    // A page would get a 404, which most scripts then measure as if it were their input.
    return new Response(fs.readFileSync(fileURLToPath(url)), { headers });
  }
  // Before 3.1.27, its ES modules use `require`, and take their module's address for a path.
  const { normalize } = path;
  path.normalize = (file) => (file.startsWith("file:") ? fileURLToPath(file) : normalize(file));
  Object.assign(globalThis, { fetch, require: createRequire(script), __dirname: path.dirname(script) });
  process.argv = [process.argv[0], script, ...job.guest.args.slice(1)];
}

/** @type {import("./context.mjs").Host} */
const host = {
  read: async (file) => new Uint8Array(fs.readFileSync(file)),
  urlOf: (file) => pathToFileURL(file).href,
  output: {
    clear: () => descriptors.slice(1).forEach((fd) => fs.fstatSync(fd).size && fs.ftruncateSync(fd, 0)),
    write: (fd, bytes) => fs.writeFileSync(descriptors[fd], bytes),
    digest,
  },
  wasi: () => {
    throw new Error("the runtime's own file supplies this");
  },
  builtIn: (name) => createRequire(import.meta.url)(`node:${name}`),
  cpuNs() {
    const { user, system } = process.cpuUsage();
    return (user + system) * 1000;
  },
  scheduling: () => ({
    waited: threadCounter("schedstat", / (\d+)/),
    sleeps: threadCounter("status", /^voluntary_ctxt_switches:\s+(\d+)/m),
  }),
};
configure(job, host);
Object.assign(host, (await import(process.versions.bun ? "./bun.mjs" : "./node.mjs")).abilities);
if (job.setup.code.script) welcome(job.setup.code.script.path);
const { answer, failRequest } = await import("./worker.mjs");

process.on("uncaughtException", failRequest).on("unhandledRejection", failRequest);
// Without it, a promise that never settles would end the process, and not time out.
setInterval(() => {}, 1 << 30);
// Once used, the runtime's own lazy loading belongs to the memory baseline.
digest([1]);
host.scheduling?.();
for (let line = '{"request":"start"}'; line; ) {
  fs.writeFileSync(socket, `${(await answer(line)).reply}\n`);
  // A request is far smaller than the buffer, and the parent sends it in one piece.
  line = chunk.toString("utf8", 0, fs.readSync(socket, chunk, 0, chunk.length, null));
}
process.exit();
