// The functions that a twin may import. It is built as libengine.so, the name that Sightglass's
// native builds link against. The numbers are read in `host.rs`, beside this file.

#include <stddef.h>
#include <stdint.h>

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
