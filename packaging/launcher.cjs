#!/usr/bin/env node
// The command of the npm package. It runs the binary that npm has installed for this platform.
"use strict";

const { spawn } = require("node:child_process");
const { signals } = require("node:os").constants;

const name = `wasmbench-${process.platform}-${process.arch}`;

/** @param {string} cause @returns {never} */
function fail(cause) {
  process.stderr.write(`error: ${cause}\n`);
  process.exit(2);
}

/** @returns {string} */
function binary() {
  try {
    return require.resolve(`${name}/wasmbench`);
  } catch {
    return fail(`the package ${name} is not installed. Install wasmbench without --omit=optional, or with Cargo if there is no such package`);
  }
}

const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });
// wasmbench then still writes its finished results, and this process must outlast that.
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) process.on(signal, () => child.kill(signal));
child.on("error", (error) => fail(`cannot run the binary of ${name}: ${error.message}. It needs glibc 2.28 or later`));
child.on("exit", (code, signal) => process.exit(signal ? 128 + signals[signal] : code));
