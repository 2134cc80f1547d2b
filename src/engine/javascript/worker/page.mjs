// The one page of a browser. It starts and ends a Web Worker for each of wasmbench's workers.

/** @type {Map<string, Worker>} */
const workers = new Map();
const orders = new WebSocket(new URL("../orders", import.meta.url).href.replace(/^http/, "ws"));

orders.onmessage = (/** @type {MessageEvent} */ { data }) => {
  /** @type {{socket: string, entry?: string}} */
  const { socket, entry } = JSON.parse(data);
  workers.get(socket)?.terminate();
  workers.delete(socket);
  if (entry) workers.set(socket, new Worker(entry, { type: "module", name: socket }));
};
