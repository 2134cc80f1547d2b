// Time, as in worker/timer.rs and worker/timing.rs.

import { host } from "./context.mjs";
import { report, takeEvents, wanted } from "./events.mjs";
import { Fault } from "./protocol.mjs";

/**
 * @typedef {import("./protocol.mjs").Timing} Timing
 * @typedef {{start(): void, stop(): void, take(): object}} Watcher What it takes is added to a timing.
 */

const CLOCK_FLOOR_NS = 100;
/** While fuel is counted, the script gets another clock. */
const nowMs = performance.now.bind(performance);
const wallNs = () => nowMs() * 1e6;
/** A browser has no CPU clock. */
const cpuNs = host.cpuNs ?? (() => NaN);

// Only numbers, so that timing a call allocates nothing.
const timer = {
  /** @type {"" | "call" | "span" | "calls"} */
  bracket: "",
  isRunning: false,
  sinceCpu: 0.5,
  sinceWall: 0.5,
  callWall: 0.5,
  callRunning: 0.5,
  allWall: 0.5,
  allRunning: 0.5,
  /** The wall and running time of each call, where those are wanted. @type {?number[][]} */
  singles: null,
  stretches: 0,
  wasControlled: false,
  misuse: "",
};

/** @type {Watcher | undefined} */
let watcher;

/** @param {Watcher} given */
export function watchTimer(given) {
  watcher = given;
}

/** @param {string} name Of a tick, as in worker/tick.rs. */
function tick(name) {
  if (wanted) reportTick(name);
}
const reportTick = (/** @type {string} */ Tick) => report(() => ({ Tick }));

export function start(name = "Started") {
  timer.isRunning = true;
  watcher?.start();
  timer.sinceCpu = cpuNs();
  tick(name);
  timer.sinceWall = wallNs();
}

export function stop() {
  if (!timer.isRunning) return;
  const wall = wallNs() - timer.sinceWall;
  tick("Stopped");
  const cpu = cpuNs() - timer.sinceCpu;
  // The CPU clock steps in microseconds, so only a larger difference shows a pause.
  timer.callRunning += wall > cpu + 2000 ? cpu : wall;
  timer.callWall += wall;
  timer.stretches += 1;
  watcher?.stop();
  timer.isRunning = false;
}

export function restart() {
  timer.callWall = timer.callRunning = 0;
  start("Restarted");
}

/** @param {number} ns What the guest has measured. */
export function replaceTime(ns) {
  stop();
  timer.callRunning = (ns * (timer.callRunning || 1)) / (timer.callWall || 1);
  timer.callWall = ns;
}

/** @param {"call" | "span" | "calls"} bracket */
export function begin(bracket) {
  timer.bracket = bracket;
  timer.isRunning = false;
  timer.callWall = timer.callRunning = 0;
  tick("CallBegan");
  if (bracket !== "span") start();
}

export function end() {
  stop();
  if (!timer.bracket) return;
  tick("CallEnded");
  if (timer.bracket === "span" && !timer.stretches) timer.misuse ||= "it never called bench.start";
  timer.allWall += timer.callWall;
  timer.allRunning += timer.callRunning;
  timer.singles?.push([timer.callWall, timer.callRunning]);
  timer.bracket = "";
}

/** @param {string} name @param {boolean | undefined} mustBeRunning @param {() => void} action */
export const control = (name, mustBeRunning, action) => () => {
  if (!timer.bracket || (name.startsWith("bench.") && timer.bracket !== "span")) return;
  timer.wasControlled = true;
  if (timer.bracket === "calls") return;
  if (mustBeRunning === !timer.isRunning) {
    timer.misuse ||= `${name} was called while the timer was ${timer.isRunning ? "running" : "stopped"}`;
  }
  action();
};

/** Returns what turns the brackets from now on into a timing.
 * @param {boolean} keepEach @returns {(ops: number) => Timing} */
export function openMeter(keepEach) {
  Object.assign(timer, { bracket: "", allWall: 0, allRunning: 0, stretches: 0, misuse: "" });
  timer.singles = keepEach ? [] : null;
  const [before, cpuBefore, wallBefore] = [host.scheduling?.(), cpuNs(), wallNs()];
  return (ops) => {
    const [wall, cpu, after] = [wallNs() - wallBefore, cpuNs() - cpuBefore, host.scheduling?.()];
    const running = cpu < wall ? cpu : wall;
    const offCore = Math.max(wall - running, 1);
    const slept = Math.max(offCore - (Number(after?.waited) - Number(before?.waited) || 0), 0);
    const ownShare = after?.sleeps === before?.sleeps ? 0 : slept / offCore;
    const withoutWaiting = (/** @type {number[]} */ [all, onCore]) => Math.round(onCore + (all - onCore) * ownShare);
    const ns = withoutWaiting([timer.allWall, timer.allRunning]);
    return {
      ops,
      ns,
      wall_ns: Math.round(timer.allWall),
      cpu_ns: Math.round(timer.allRunning),
      total_ns: Math.max(ns, withoutWaiting([wall, running])),
      floor_ns: timer.stretches * CLOCK_FLOOR_NS,
      singles: timer.singles?.map(withoutWaiting) ?? [],
      was_controlled: timer.wasControlled,
      events: takeEvents(),
      ...watcher?.take(),
    };
  };
}

export function checkTimer() {
  if (timer.misuse) throw new Fault({ error: timer.misuse });
}

/** Does work of our own in the middle of a call. @template T @param {() => T} work @returns {T} */
export function untimed(work) {
  const wasRunning = timer.isRunning;
  stop();
  const result = work();
  if (wasRunning) start();
  return result;
}
