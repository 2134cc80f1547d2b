// A wasmbench case. wasmbench.h says what else a case can do.
#define WASMBENCH_COUNT_ALLOCATIONS
#include "wasmbench.h"

#include <stdlib.h>

static int count_primes(size_t limit) {
  char *composite = (char *)calloc(limit, 1);
  if (!composite) WASMBENCH_FAIL("out of memory");
  int primes = 0;
  for (size_t i = 2; i < limit; i++) {
    if (composite[i]) continue;
    primes++;
    for (size_t j = 2 * i; j < limit; j += i) composite[j] = 1;
  }
  free(composite);
  return primes;
}

// What this returns is checked against the .result files. After a change, write them anew with
// `wasmbench check --bless`.
static int sieve(wasmbench *b) {
  // Set-up goes here, outside the timer.
  WASMBENCH_ITEMS(b->size);
  return WASMBENCH_ITER(b, count_primes(b->size));
}
WASMBENCH_SIZES(sieve, 1000, 100000)
