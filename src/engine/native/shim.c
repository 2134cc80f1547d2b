// With the functions that `build.rs` writes, this is what a twin may import. It is built as
// libengine.so, the name that Sightglass's native builds link against.

// macOS offers ucontext only with these.
#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#include <stdlib.h>
#include <ucontext.h>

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
