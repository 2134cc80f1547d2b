// Sees what a script does with WebAssembly: the memories that it makes, and the time that it takes.

/** @type {WeakRef<WebAssembly.Memory>[]} */
const memories = [];
const known = new WeakSet();
export const phaseNs = { compile: 0, instantiate: 0 };

/** Kept alive, so that a case that makes an instance in each call shows the size of one. @type {unknown} */
export let latestMemory;

export const liveMemories = () => memories.flatMap((memory) => memory.deref() ?? []);

/**
 * @typedef {object} Changes What an engine gets in place of what the script has passed.
 * @property {(source: BufferSource) => BufferSource} [source]
 * @property {(module: WebAssembly.Module, imports: any) => any} [imports]
 */

/** @param {BufferSource} source */
export const bytesOf = (source) =>
  ArrayBuffer.isView(source) ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength) : new Uint8Array(source);

/** Engines reuse the code of bytes that they have seen, so each copy ends in a random section.
 * @param {BufferSource} source @returns {Uint8Array<ArrayBuffer>} */
export function uncached(source) {
  const bytes = bytesOf(source);
  const section = [0, 9, 0, ...crypto.getRandomValues(new Uint8Array(8))];
  const copy = new Uint8Array(bytes.length + section.length);
  copy.set(bytes);
  copy.set(section, bytes.length);
  return copy;
}

/** @template T @param {T} made @returns {T} */
function noteMemories(made) {
  for (const value of made instanceof WebAssembly.Instance ? Object.values(made.exports) : [made]) {
    if (!(value instanceof WebAssembly.Memory) || known.has(value)) continue;
    known.add(value);
    memories.push(new WeakRef(value));
    latestMemory = value;
  }
  return made;
}

/** @param {Changes} changes */
export function watchWebAssembly({ source: fresh = (bytes) => bytes, imports: linked = (_, imports) => imports }) {
  const { Instance, Memory, Module, compile, instantiate } = WebAssembly;
  /** @param {"compile" | "instantiate"} phase @param {(...args: any[]) => any} work @param {any[]} args */
  function timed(phase, work, args) {
    const started = performance.now();
    const done = (/** @type {any} */ made) => {
      phaseNs[phase] += Math.round((performance.now() - started) * 1e6);
      return noteMemories(made);
    };
    const result = work(...args);
    return result instanceof Promise ? result.then(done) : done(result);
  }
  /** @param {any} type @param {(make: (...args: any[]) => any, args: any[]) => any} construct */
  const constructor = (type, construct) =>
    new Proxy(type, { construct: (_, args, target) => construct((...all) => Reflect.construct(type, all, target), args) });
  const download = async (/** @type {any} */ response) => (await response).arrayBuffer();
  /** @type {Record<string, any>} */
  const ours = {
    Memory: constructor(Memory, (make, args) => noteMemories(make(...args))),
    Module: constructor(Module, (make, [bytes, ...rest]) => timed("compile", make, [fresh(bytes), ...rest])),
    Instance: constructor(Instance, (make, [module, imports]) => timed("instantiate", make, [module, linked(module, imports)])),
    compile: async (/** @type {any[]} */ ...[bytes, ...rest]) => timed("compile", compile, [fresh(bytes), ...rest]),
    async instantiate(/** @type {any[]} */ ...[source, imports, ...rest]) {
      if (source instanceof Module) return timed("instantiate", instantiate, [source, linked(source, imports)]);
      const module = await ours.compile(source, ...rest);
      return { module, instance: await ours.instantiate(module, imports) };
    },
    compileStreaming: async (/** @type {any[]} */ ...[from, ...rest]) => ours.compile(await download(from), ...rest),
    instantiateStreaming: async (/** @type {any[]} */ ...[from, ...rest]) => ours.instantiate(await download(from), ...rest),
  };
  // Node loads a module of its own for this function when it is merely assigned to.
  for (const [name, value] of Object.entries(ours)) Object.defineProperty(WebAssembly, name, { value, writable: true });
}
