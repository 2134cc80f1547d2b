// The functions that a twin may import. It is built as libengine.so, the name that Sightglass's
// native builds link against. The numbers are read in `host.rs`, beside this file.

// macOS offers ucontext only with these.
#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <ucontext.h>

uint32_t (*wasmbench_host)(unsigned function, const void *address, size_t length, uint64_t amount);

void wasmbench_start(void) { wasmbench_host(0, 0, 0, 0); }
void wasmbench_stop(void) { wasmbench_host(1, 0, 0, 0); }
void wasmbench_restart(void) { wasmbench_host(2, 0, 0, 0); }
void bench_start(void) { wasmbench_host(3, 0, 0, 0); }
void bench_end(void) { wasmbench_host(4, 0, 0, 0); }
void wasmbench_fail(const char *message, size_t length) { wasmbench_host(5, message, length, 0); }
uint32_t wasmbench_counting(void) { return wasmbench_host(6, 0, 0, 0); }
void wasmbench_count(const char *name, size_t length, uint64_t n) { wasmbench_host(7, name, length, n); }
void wasmbench_enter(const char *name, size_t length) { wasmbench_host(8, name, length, 0); }
void wasmbench_leave(void) { wasmbench_host(9, 0, 0, 0); }
void wasmbench_bytes(uint64_t amount) { wasmbench_host(10, 0, 0, amount); }
void wasmbench_items(uint64_t amount) { wasmbench_host(11, 0, 0, amount); }
void wasmbench_allocated(const void *block, size_t size) { wasmbench_host(12, block, size, 0); }
void wasmbench_freed(const void *block) { wasmbench_host(13, block, 0, 0); }
void wasmbench_elapsed(uint64_t nanoseconds) { wasmbench_host(14, 0, 0, nanoseconds); }

// What `--span` calls. A program may have a `bench_start` of its own.
void wasmbench_span_start(void) { wasmbench_host(3, 0, 0, 0); }
void wasmbench_span_end(void) { wasmbench_host(4, 0, 0, 0); }

// A harness's `main` runs on a stack of its own, so that its frames can outlive `wasmbench_find`.
static ucontext_t finder;

void wasmbench_on_new_stack(void (*work)(void)) {
  static ucontext_t own;
  getcontext(&own);
  own.uc_stack.ss_size = 8 << 20;
  own.uc_stack.ss_sp = malloc(own.uc_stack.ss_size);
  own.uc_link = &finder;
  makecontext(&own, work, 0);
  swapcontext(&finder, &own);
}

void wasmbench_suspend(void) { setcontext(&finder); }
