// Samples the stack with V8's own profiler.

import inspector from "node:inspector/promises";
import path from "node:path";
import { job } from "./context.mjs";

/**
 * @typedef {import("./context.mjs").Frame} Frame
 * @typedef {import("node:inspector").Profiler.ProfileNode} ProfileNode
 */

const OURS = new URL(".", import.meta.url).href;
/** The functions of ours that call the case. All else that we do lies outside the timer. */
const CALLERS = ["loop", "callByCall", "runDriver", "invoke"];

const session = new inspector.Session();
session.connect();
await session.post("Profiler.enable");

/** @param {ProfileNode} node @returns {Frame} */
function frameOf({ callFrame: { functionName, url, lineNumber } }) {
  if (url.startsWith("wasm://")) return { name: functionName.replace(/^\$/, ""), kind: "own" };
  const name = functionName || (url ? `${path.basename(url)}:${lineNumber + 1}` : "(anonymous)");
  // A wrapper's name holds its signature.
  return { name: name.replace(/^((?:js|wasm)-to-(?:js|wasm)).*/, "($1)"), kind: job.setup.code.script ? "glue" : "host" };
}

/** Innermost first. Empty for a sample that is not the case's. @param {ProfileNode[]} stack @returns {Frame[]} */
function framesOf(stack) {
  if (stack[0].callFrame.functionName === "(garbage collector)") return [{ name: "(garbage collection)", kind: "gc" }];
  const isOurs = (/** @type {ProfileNode} */ node) => node.callFrame.url.startsWith(OURS);
  const caller = stack.findIndex((node) => isOurs(node) && CALLERS.includes(node.callFrame.functionName));
  const isDriver = (/** @type {ProfileNode} */ node) => /^wasm:.*wasmbench-(driver|supplier)/.test(node.callFrame.url);
  const above = stack.slice(0, Math.max(caller, 0)).filter((node) => !isDriver(node));
  if (caller >= 0) return isOurs(above[above.length - 1] ?? stack[caller]) ? [] : above.map(frameOf);
  // An async case goes on without us below it.
  const isCase = !stack.some(isOurs) && stack.some((node) => /^(file|wasm):/.test(node.callFrame.url));
  return isCase ? stack.slice(0, -1).map(frameOf) : [];
}

/** @template T @param {number} intervalNs @param {() => Promise<T>} work @returns {Promise<[T, Frame[][]]>} */
export async function sample(intervalNs, work) {
  await session.post("Profiler.setSamplingInterval", { interval: Math.round(intervalNs / 1000) });
  await session.post("Profiler.start");
  const result = await work();
  const { nodes, samples = [] } = (await session.post("Profiler.stop")).profile;
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const parents = new Map(nodes.flatMap((node) => (node.children ?? []).map((child) => [child, node])));
  const stacks = samples.map((id) => {
    const stack = [];
    for (let node = byId.get(id); node; node = parents.get(node.id)) stack.push(node);
    return framesOf(stack);
  });
  return [result, stacks.filter((frames) => frames.length)];
}
