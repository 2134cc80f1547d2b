// The entry in a browser's Web Worker. Its name is the socket of wasmbench's own worker.

import { configure } from "./context.mjs";

const FILES = new URL("../files", import.meta.url).href;
/** It stands for the limit on output, which wasmbench can check only afterwards. */
const MOST_OUTPUT_BYTES = 1 << 28;

const socket = new WebSocket(self.name);
/** @returns {Promise<string>} */
const nextMessage = () => new Promise((resolve) => (socket.onmessage = ({ data }) => resolve(data)));
/** @type {import("./context.mjs").Job} */
const job = JSON.parse(await nextMessage());

/** Each starts with its place here, as the socket's other end wants it. */
const streams = [0, 1, 2].map((place) => ({ bytes: Uint8Array.of(place), length: 1 }));

/** @param {number} fd @param {Uint8Array} bytes */
function write(fd, bytes) {
  const stream = streams[fd - 1];
  const length = stream.length + bytes.length;
  if (length > MOST_OUTPUT_BYTES) throw new RangeError("it printed over 256 MiB");
  if (length > stream.bytes.length) {
    const larger = new Uint8Array(2 * length);
    larger.set(stream.bytes);
    stream.bytes = larger;
  }
  stream.bytes.set(bytes, stream.length);
  stream.length = length;
}

/** FNV-1a. A browser's own hashes are async. @param {number[]} fds */
function digest(fds) {
  const hashOf = (/** @type {number} */ fd) => {
    const { bytes, length } = streams[fd - 1];
    let hash = 0x811c9dc5;
    for (let i = 0; i < length; i++) hash = Math.imul(hash ^ bytes[i], 0x01000193);
    return `${length} ${hash}`;
  };
  return fds.map(hashOf).join();
}

const fetchAnything = self.fetch.bind(self);
/** Most scripts would measure the text of a 404 as if it were their input. @type {typeof fetch} */
self.fetch = async (resource, options) => {
  const response = await fetchAnything(resource, options);
  if (response.ok || !response.url.startsWith(FILES)) return response;
  const file = decodeURIComponent(response.url.slice(FILES.length));
  throw new Error(`${file} is missing, or is neither in the suite nor named by what it imports`);
};
for (const method of /** @type {const} */ (["log", "info", "debug", "warn", "error"])) {
  console[method] = (...parts) => write(2, new TextEncoder().encode(`${parts.join(" ")}\n`));
}

const urlOf = (/** @type {string} */ path) => FILES + path.split("/").map(encodeURIComponent).join("/");
const read = async (/** @type {string} */ path) => new Uint8Array(await (await fetch(urlOf(path))).arrayBuffer());
const input = job.guest.stdin ? await read(job.guest.stdin) : new Uint8Array();
const clear = () => streams.forEach((stream) => (stream.length = 1));
configure(job, { read, urlOf, output: { clear, write, digest }, wasi: (memory) => withoutFiles(memory, input) });
const { withoutFiles } = await import("./wasi.mjs");
const { answer, failRequest } = await import("./worker.mjs");

self.addEventListener("error", (event) => failRequest(event.error));
self.addEventListener("unhandledrejection", (event) => failRequest(event.reason));
for (let line = '{"request":"start"}'; ; line = await nextMessage()) {
  const { reply, showsOutput } = await answer(line);
  const texts = showsOutput ? streams.filter(({ length }) => length > 1) : [];
  for (const { bytes, length } of texts) socket.send(bytes.subarray(0, length));
  // The page's address is a secret, and means nothing to the reader of a stack.
  socket.send(reply.replaceAll(FILES, ""));
}
