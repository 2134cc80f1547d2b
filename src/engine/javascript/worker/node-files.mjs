// What Node's WASI lacks: it has no read-only folders, follows links out of a granted one, and never
// closes the files that an instance leaves open.

import fs from "node:fs";
import path from "node:path";
import { job } from "./context.mjs";
import { Exit, Fault } from "./protocol.mjs";
import { untimed } from "./timer.mjs";

/**
 * @typedef {import("./context.mjs").Exports} Exports
 * Paths are in Latin-1, which keeps every byte.
 * @typedef {{root: string, path: string, writable: boolean}} Opened
 */

const [NOT_PERMITTED, TOO_MANY_LINKS] = [63, 32];
const MOST_LINKS = 40;
const [FOLLOWS_LINKS, CREATE_OR_TRUNCATE, WRITE_RIGHT] = [1, 9, 64n];
/** With a right to sync, allocate or resize, Node opens a file for writing too. */
const OTHER_WRITING_RIGHTS = 0x400101n;

/** For each path that a call takes, the places of its folder and its address among the arguments.
 * @type {Record<string, number[][]>} */
const PATHS = {
  path_create_directory: [[0, 1]],
  path_filestat_get: [[0, 2]],
  path_filestat_set_times: [[0, 2]],
  path_link: [[0, 2], [4, 5]],
  path_open: [[0, 2]],
  path_readlink: [[0, 1]],
  path_remove_directory: [[0, 1]],
  path_rename: [[0, 1], [3, 4]],
  path_symlink: [[2, 3]],
  path_unlink_file: [[0, 1]],
};

/** @param {Buffer | string} file @returns {string} */
const realPath = (file) => fs.realpathSync.native(file, "latin1");
const roots = job.guest.dirs.map((dir) => realPath(dir.host));

/**
 * Where a path leads, even if its end is missing.
 * @param {string} file @param {boolean} mayFollow @param {{left: number}} links @returns {string}
 */
function destination(file, mayFollow, links) {
  const bytes = Buffer.from(file, "latin1");
  const existing = mayFollow && attempt(() => realPath(bytes));
  if (existing || file === "/") return existing || file;
  const folder = destination(path.dirname(file), true, links);
  const link = mayFollow && attempt(() => fs.readlinkSync(bytes, "latin1"));
  if (!link || --links.left < 0) return path.join(folder, path.basename(file));
  return destination(path.resolve(folder, link), true, links);
}

/** @param {() => string} work @returns {string} Nothing if it fails, as the guest's own call then will. */
function attempt(work) {
  try {
    return work();
  } catch {
    return "";
  }
}

/**
 * Returns the calls for one instance, and what closes its files.
 * @param {Exports} calls @param {() => WebAssembly.Memory} memory @returns {[Exports, () => void]}
 */
export function guardFiles(calls, memory) {
  /** @type {Map<number, Opened>} */
  const opened = new Map(roots.map((root, i) => [3 + i, { root, path: root, writable: job.guest.dirs[i].writable }]));
  const guarded = { ...calls };

  /** @param {any[]} args @param {number[]} places @returns {Opened | undefined} */
  function target(args, [folder, address]) {
    const [within, start] = [opened.get(args[folder]), args[address] >>> 0];
    const name = Buffer.from(memory().buffer).toString("latin1", start, start + (args[address + 1] >>> 0));
    return within && { ...within, path: path.resolve(within.path, `./${name}`) };
  }
  /** @param {string} name @param {any[]} args @returns {[number, (Opened | undefined)[]]} */
  function refusal(name, args) {
    const [opens, places, links] = [name === "path_open", PATHS[name], { left: MOST_LINKS }];
    const writes = opens
      ? args[4] & CREATE_OR_TRUNCATE || args[5] & WRITE_RIGHT
      : !["path_filestat_get", "path_readlink"].includes(name);
    const mayFollow = opens || (places[0][1] === 2 && Boolean(args[1] & FOLLOWS_LINKS));
    const targets = places.map((own) => target(args, own));
    const isAllowed = targets.every(
      (own) =>
        !own ||
        ((own.writable || !writes) && `${destination(own.path, mayFollow, links)}/`.startsWith(path.join(own.root, "/"))),
    );
    return [links.left < 0 ? TOO_MANY_LINKS : isAllowed ? 0 : NOT_PERMITTED, targets];
  }
  for (const name of Object.keys(PATHS)) {
    const opens = name === "path_open";
    guarded[name] = (/** @type {any[]} */ ...args) => {
      const [refused, targets] = untimed(() => refusal(name, args));
      if (refused) return refused;
      if (opens && !targets[0]?.writable) args[5] &= ~OTHER_WRITING_RIGHTS;
      const errno = calls[name](...args);
      if (opens && !errno && targets[0]) {
        opened.set(new DataView(memory().buffer).getUint32(args[8] >>> 0, true), targets[0]);
      }
      return errno;
    };
  }
  guarded.fd_filestat_set_times = (/** @type {number[]} */ ...args) =>
    opened.get(args[0])?.writable ? calls.fd_filestat_set_times(...args) : NOT_PERMITTED;
  // Our own output files must outlive the guest, in append mode.
  for (const name of ["fd_close", "fd_fdstat_set_flags"]) {
    guarded[name] = (/** @type {number[]} */ ...args) => (args[0] < 3 ? 0 : calls[name](...args));
  }
  guarded.fd_renumber = (/** @type {number} */ from, /** @type {number} */ to) => {
    if ([from, to].some((fd) => fd === 1 || fd === 2)) {
      throw new Fault({ unsupported: "it redirects its own output, which would close Node's" });
    }
    const [errno, moved] = [calls.fd_renumber(from, to), opened.get(from)];
    if (!errno && moved) opened.set(to, moved);
    return errno;
  };
  guarded.proc_exit = (/** @type {number} */ code) => {
    throw new Exit(code & 0xff);
  };
  return [guarded, () => [0, ...opened.keys()].forEach((fd) => calls.fd_close(fd))];
}
