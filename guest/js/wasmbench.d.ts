// The types of a wasmbench script's `bench_*` exports. A script needs to import nothing.
//
//   /** @type {import("./wasmbench.js").Case<Uint8Array>} */
//   export const bench_hash = {
//     sizes: [1000, 100_000],
//     setup: (size) => new Uint8Array(size),
//     bytes: (input) => input.length,
//     run: (input) => hash(input),
//   };

type MaybeAsync<T> = T | Promise<T>;

/** What is checked. An array or a plain object counts as its JSON. Anything else is not checked. */
export type Result = number | bigint | boolean | string | ArrayBuffer | ArrayBufferView | object | void;

/** The short form of a case. One call is one operation. */
export type Run = () => MaybeAsync<Result>;

/** The long form. Only `run` is timed. */
export interface Case<Input = number, Each = Input> {
  /** Each gives a case `bench_NAME_SIZE`. It must be a literal list of whole numbers. */
  sizes?: number[];
  /** Runs once per worker. Without it, the input is the size. */
  setup?: (size: number) => MaybeAsync<Input>;
  /** Runs before each operation, and gives what `run` gets in place of the input. */
  setupEach?: (input: Input) => MaybeAsync<Each>;
  run: (input: Each) => MaybeAsync<Result>;
  /** Runs after each operation, once its result has been checked. */
  teardownEach?: (input: Each, result: any) => MaybeAsync<void>;
  /** What one operation handles, which gives MB/s. */
  bytes?: number | ((input: Input) => number);
  /** The same, for items/s. */
  items?: number | ((input: Input) => number);
}
