// Time, as in worker/timer.rs and worker/timing.rs.
"use strict";

const fs = require("node:fs");
const { Fault } = require("./protocol.cjs");

/**
 * @typedef {import("./protocol.cjs").Timing} Timing
 * @typedef {{wall: number, running: number}} Span
 */

const CLOCK_FLOOR_NS = 100;
const wallNs = () => performance.now() * 1e6;

function cpuNs() {
  const { user, system } = process.cpuUsage();
  return (user + system) * 1000;
}

/** @param {string} file @param {RegExp} pattern @returns {number} NaN where there is no such file */
function threadCounter(file, pattern) {
  try {
    return Number(pattern.exec(fs.readFileSync(`/proc/thread-self/${file}`, "latin1"))?.[1]);
  } catch {
    return NaN;
  }
}

const usage = () => ({
  waited: threadCounter("schedstat", / (\d+)/),
  sleeps: threadCounter("status", /^voluntary_ctxt_switches:\s+(\d+)/m),
  cpu: cpuNs(),
  wall: wallNs(),
});

const timer = {
  /** @type {"" | "call" | "span" | "calls"} */
  bracket: "",
  /** @type {?{cpu: number, wall: number}} */
  since: null,
  call: { wall: 0, running: 0 },
  /** @type {Span[]} */
  calls: [],
  stretches: 0,
  wasControlled: false,
  misuse: "",
};

function start() {
  timer.since = { cpu: cpuNs(), wall: wallNs() };
}

function stop() {
  if (!timer.since) return;
  const wall = wallNs() - timer.since.wall;
  const cpu = cpuNs() - timer.since.cpu;
  // The CPU clock steps in microseconds, so only a larger difference shows a pause.
  timer.call.running += wall < cpu + 2000 ? wall : cpu;
  timer.call.wall += wall;
  timer.stretches += 1;
  timer.since = null;
}

/** @param {"call" | "span" | "calls"} bracket */
function begin(bracket) {
  Object.assign(timer, { bracket, since: null, call: { wall: 0, running: 0 } });
  if (bracket !== "span") start();
}

function end() {
  stop();
  if (timer.bracket === "span" && !timer.stretches) timer.misuse ||= "it never called bench.start";
  if (timer.bracket) timer.calls.push(timer.call);
  timer.bracket = "";
}

/** @param {string} name @param {boolean | undefined} mustBeRunning @param {() => void} action */
const control = (name, mustBeRunning, action) => () => {
  if (!timer.bracket || (name.startsWith("bench.") && timer.bracket !== "span")) return;
  timer.wasControlled = true;
  if (timer.bracket === "calls") return;
  if (mustBeRunning === !timer.since) {
    timer.misuse ||= `${name} was called while the timer was ${timer.since ? "running" : "stopped"}`;
  }
  action();
};

/** @param {number} ops @param {() => void} work @returns {Timing} */
function measure(ops, work) {
  Object.assign(timer, { bracket: "", calls: [], stretches: 0, misuse: "" });
  const before = usage();
  work();
  const [wall, cpu, after] = [wallNs() - before.wall, cpuNs() - before.cpu, usage()];
  const offCore = Math.max(wall - cpu, 1);
  const slept = Math.max(offCore - (after.waited - before.waited || 0), 0);
  const ownShare = after.sleeps === before.sleeps ? 0 : slept / offCore;
  /** @param {Span} span */
  const own = (span) => Math.round(span.running + (span.wall - span.running) * ownShare);
  /** @param {(span: Span) => number} part */
  const sum = (part) => Math.round(timer.calls.reduce((total, span) => total + part(span), 0));
  return {
    ops,
    ns: sum(own),
    wall_ns: sum((span) => span.wall),
    cpu_ns: sum((span) => span.running),
    total_ns: own({ wall, running: Math.min(wall, cpu) }),
    floor_ns: timer.stretches * CLOCK_FLOOR_NS,
    singles: timer.calls.map(own),
  };
}

function checkTimer() {
  if (timer.misuse) throw new Fault({ error: timer.misuse });
}

/** Does work of our own in the middle of a call. @template T @param {() => T} work @returns {T} */
function untimed(work) {
  const wasRunning = Boolean(timer.since);
  stop();
  const result = work();
  if (wasRunning) start();
  return result;
}

module.exports = { timer, start, stop, begin, end, control, measure, checkTimer, untimed };
