// Write a wasmbench case once, for WebAssembly and its native twin. C99 or C++11, clang or gcc.
//
//   static int sum(void) { ... }                    // One call is one operation.
//   WASMBENCH_CASE(sum)
//
//   static int search(wasmbench *b) {               // Only WASMBENCH_ITER is timed.
//     char *text = make_text(b->size);
//     WASMBENCH_KEEP(text);
//     WASMBENCH_BYTES(b->size);
//     int found = WASMBENCH_ITER(b, count_words(text, b->size));
//     free(text);
//     return found;
//   }
//   WASMBENCH_SIZES(search, 1000, 100000)           // Or, without sizes, WASMBENCH_LOOP(search).
//
// A case returns a number, which is its checked result. To count allocations, define
// WASMBENCH_COUNT_ALLOCATIONS before including this file.
#ifndef WASMBENCH_H
#define WASMBENCH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define WASMBENCH_C_ extern "C"
#else
#define WASMBENCH_C_
#endif

#ifdef __wasm__
#define WASMBENCH_IMPORT_(name) \
  WASMBENCH_C_ __attribute__((import_module("wasmbench"), import_name(#name)))
#define WASMBENCH_EXPORT_(name) WASMBENCH_C_ __attribute__((export_name(#name)))
#else
#define WASMBENCH_IMPORT_(name) WASMBENCH_C_ __attribute__((visibility("default")))
#define WASMBENCH_EXPORT_(name) WASMBENCH_IMPORT_(name)
#endif

// The timer runs when a case is entered. `restart` discards the time so far.
WASMBENCH_IMPORT_(start) void wasmbench_start(void);
WASMBENCH_IMPORT_(stop) void wasmbench_stop(void);
WASMBENCH_IMPORT_(restart) void wasmbench_restart(void);
// Stops the timer, and replaces this call's time with the nanoseconds that the case measured.
WASMBENCH_IMPORT_(elapsed) void wasmbench_elapsed(uint64_t);

// Use these through the macros below.
WASMBENCH_IMPORT_(fail) __attribute__((noreturn)) void wasmbench_fail(const char *, size_t);
WASMBENCH_IMPORT_(counting) uint32_t wasmbench_counting(void);
WASMBENCH_IMPORT_(count) void wasmbench_count(const char *, size_t, uint64_t);
WASMBENCH_IMPORT_(enter) void wasmbench_enter(const char *, size_t);
WASMBENCH_IMPORT_(leave) void wasmbench_leave(void);
WASMBENCH_IMPORT_(bytes) void wasmbench_bytes(uint64_t);
WASMBENCH_IMPORT_(items) void wasmbench_items(uint64_t);
WASMBENCH_IMPORT_(allocated) void wasmbench_allocated(uintptr_t, size_t);
WASMBENCH_IMPORT_(freed) void wasmbench_freed(uintptr_t);

// The handle of a case that loops by itself.
typedef struct wasmbench {
  uint64_t n;   // The number of operations to make. The result must not depend on it.
  size_t size;  // One of WASMBENCH_SIZES, or 0.
  int has_iterated_;
} wasmbench;

// Makes the compiler assume that a variable is read and changed here.
#define WASMBENCH_KEEP(variable) __asm__ __volatile__("" : : "r"(&(variable)) : "memory")

// Times `b->n` evaluations of an expression that has a value, and gives the last. What came before
// is not timed, and the timer is stopped afterwards. In C, pass its local inputs to WASMBENCH_KEEP
// first, or the compiler may do the work only once.
#ifdef __cplusplus
#define WASMBENCH_ITER(b, ...) wasmbench_iter_(b, [&] { return (__VA_ARGS__); })
template <typename Operation>
static inline auto wasmbench_iter_(wasmbench *b, Operation operation) -> decltype(operation()) {
  WASMBENCH_KEEP(operation);
  b->has_iterated_++ ? wasmbench_start() : wasmbench_restart();
  for (uint64_t left = b->n;;) {
    auto value = operation();
    WASMBENCH_KEEP(value);
    if (--left) continue;
    wasmbench_stop();
    return value;
  }
}
#else
#define WASMBENCH_ITER(b, ...)                                       \
  __extension__({                                                    \
    __typeof__(+(__VA_ARGS__)) wasmbench_value_;                     \
    uint64_t wasmbench_left_ = (b)->n;                               \
    (b)->has_iterated_++ ? wasmbench_start() : wasmbench_restart();  \
    do {                                                             \
      wasmbench_value_ = (__VA_ARGS__);                              \
      WASMBENCH_KEEP(wasmbench_value_);                              \
    } while (--wasmbench_left_);                                     \
    wasmbench_stop();                                                \
    wasmbench_value_;                                                \
  })
#endif

// Makes `T function(void)` the case bench_<function>.
#define WASMBENCH_CASE(function) \
  WASMBENCH_EXPORT_(bench_##function) __typeof__(+function()) bench_##function(void) { return function(); }

// Makes `T function(wasmbench *)` the case bench_<function>.
#define WASMBENCH_LOOP(function) WASMBENCH_LOOP_(bench_##function, function, 0)

// Makes it a case bench_<function>_<size> for each of up to eight whole numbers.
#define WASMBENCH_SIZES(function, ...) \
  WASMBENCH_PICK_(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)(function, __VA_ARGS__)

// Fails the case with a message.
#define WASMBENCH_FAIL(message) wasmbench_fail(message, __builtin_strlen(message))

// wasmbench asks for what follows in a pass of its own. In the timed pass, each costs one branch.

// How much an operation handles, which gives MB/s or items/s.
#define WASMBENCH_BYTES(amount) WASMBENCH_REPORT_(1, wasmbench_bytes(amount))
#define WASMBENCH_ITEMS(amount) WASMBENCH_REPORT_(1, wasmbench_items(amount))
// Adds to a named counter, while the timer runs. The arguments must have no side effects.
#define WASMBENCH_COUNT(name, amount) \
  WASMBENCH_REPORT_(1, wasmbench_count(name, __builtin_strlen(name), amount))
// A named span up to the matching WASMBENCH_LEAVE. Spans nest.
#define WASMBENCH_ENTER(name) WASMBENCH_REPORT_(1, wasmbench_enter(name, __builtin_strlen(name)))
#define WASMBENCH_LEAVE() WASMBENCH_REPORT_(1, wasmbench_leave())
// A named span up to the end of the enclosing block.
#define WASMBENCH_SPAN(name)                                                  \
  __attribute__((cleanup(wasmbench_end_span_), unused)) int WASMBENCH_JOIN_( \
      wasmbench_span_, __COUNTER__) = (WASMBENCH_ENTER(name), 0)

// The rest is internal.

#define WASMBENCH_LOOP_(name, function, size)                                      \
  WASMBENCH_EXPORT_(name) __typeof__(+function((wasmbench *)0)) name(uint64_t n) { \
    wasmbench handle = {n, size, 0};                                               \
    WASMBENCH_KEEP(handle);                                                        \
    return function(&handle);                                                      \
  }
#define WASMBENCH_PICK_(a, b, c, d, e, f, g, h, count, ...) WASMBENCH_SIZES_##count
#define WASMBENCH_SIZES_1(f, size) WASMBENCH_LOOP_(bench_##f##_##size, f, size)
#define WASMBENCH_SIZES_2(f, size, ...) WASMBENCH_SIZES_1(f, size) WASMBENCH_SIZES_1(f, __VA_ARGS__)
#define WASMBENCH_SIZES_3(f, size, ...) WASMBENCH_SIZES_1(f, size) WASMBENCH_SIZES_2(f, __VA_ARGS__)
#define WASMBENCH_SIZES_4(f, size, ...) WASMBENCH_SIZES_1(f, size) WASMBENCH_SIZES_3(f, __VA_ARGS__)
#define WASMBENCH_SIZES_5(f, size, ...) WASMBENCH_SIZES_1(f, size) WASMBENCH_SIZES_4(f, __VA_ARGS__)
#define WASMBENCH_SIZES_6(f, size, ...) WASMBENCH_SIZES_1(f, size) WASMBENCH_SIZES_5(f, __VA_ARGS__)
#define WASMBENCH_SIZES_7(f, size, ...) WASMBENCH_SIZES_1(f, size) WASMBENCH_SIZES_6(f, __VA_ARGS__)
#define WASMBENCH_SIZES_8(f, size, ...) WASMBENCH_SIZES_1(f, size) WASMBENCH_SIZES_7(f, __VA_ARGS__)
#define WASMBENCH_JOIN_(a, b) WASMBENCH_PASTE_(a, b)
#define WASMBENCH_PASTE_(a, b) a##b
#define WASMBENCH_REPORT_(kind, report) (wasmbench_wants_(kind) ? (report) : (void)0)

static inline int wasmbench_wants_(uint32_t kind) {
  static uint32_t wanted = UINT32_MAX;
  if (__builtin_expect(!__atomic_load_n(&wanted, __ATOMIC_RELAXED), 1)) return 0;
  if (__atomic_load_n(&wanted, __ATOMIC_RELAXED) == UINT32_MAX) {
    __atomic_store_n(&wanted, wasmbench_counting(), __ATOMIC_RELAXED);
  }
  return (__atomic_load_n(&wanted, __ATOMIC_RELAXED) & kind) != 0;
}

static inline void wasmbench_end_span_(int *span) {
  (void)span;
  WASMBENCH_LEAVE();
}

#if defined(WASMBENCH_COUNT_ALLOCATIONS) && defined(WASMBENCH_LINKER_CANNOT_WRAP)
#pragma message "allocations are not counted, because this compiler's linker has no --wrap"
#elif defined(WASMBENCH_COUNT_ALLOCATIONS)
// The linker sends each call of NAME to __wrap_NAME when it is given --wrap=NAME, which
// `wasmbench build` does. Without counting, a wrapper is a branch and a jump.
#define WASMBENCH_WRAP_(type, name, parameters, arguments, ...)                                   \
  WASMBENCH_C_ type __real_##name parameters;                                                     \
  WASMBENCH_C_ __attribute__((weak, visibility("hidden"))) type __wrap_##name parameters {        \
    if (!wasmbench_wants_(2)) return __real_##name arguments;                                     \
    type result = __real_##name arguments;                                                        \
    __VA_ARGS__;                                                                                  \
    return result;                                                                                \
  }
#define WASMBENCH_NEW_(block, size) if (block) wasmbench_allocated((uintptr_t)(block), size)

WASMBENCH_WRAP_(void *, malloc, (size_t size), (size), WASMBENCH_NEW_(result, size))
WASMBENCH_WRAP_(void *, calloc, (size_t count, size_t size), (count, size),
                WASMBENCH_NEW_(result, count * size))
WASMBENCH_WRAP_(void *, realloc, (void *old, size_t size), (old, size),
                if (result || !size) wasmbench_freed((uintptr_t)old);
                WASMBENCH_NEW_(result, size))
WASMBENCH_WRAP_(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size),
                WASMBENCH_NEW_(result, size))
WASMBENCH_WRAP_(int, posix_memalign, (void **block, size_t alignment, size_t size),
                (block, alignment, size), WASMBENCH_NEW_(result ? NULL : *block, size))
#ifndef __wasm__
// A module's C library is linked into it, so these reach the wrapped malloc by themselves there.
WASMBENCH_WRAP_(char *, strdup, (const char *text), (text),
                WASMBENCH_NEW_(result, __builtin_strlen(result) + 1))
WASMBENCH_WRAP_(char *, strndup, (const char *text, size_t most), (text, most),
                WASMBENCH_NEW_(result, __builtin_strlen(result) + 1))
#endif

WASMBENCH_C_ void __real_free(void *block);
WASMBENCH_C_ __attribute__((weak, visibility("hidden"))) void __wrap_free(void *block) {
  WASMBENCH_REPORT_(2, wasmbench_freed((uintptr_t)block));
  __real_free(block);
}
#endif

#endif
