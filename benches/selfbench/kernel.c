// Kernels whose cost is proportional to UNITS by construction. State runs on from call to call, so
// no predictor or cache can learn a call. PART picks one function, so that the parts can be linked
// in any order.
#include <stdint.h>
#include <stdlib.h>

#define EXPORT(name) __attribute__((export_name(#name))) name

uint32_t next_random(void);
void prepare(void);
int unit(void);
extern uint32_t state;

#if PART == 0

uint32_t state = 1;

uint32_t next_random(void) {
  state ^= state << 13;
  state ^= state >> 17;
  return state ^= state << 5;
}

#elif PART == 1 && defined(arithmetic)

void prepare(void) {}

int unit(void) {
  uint32_t value = next_random();
  for (int i = 0; i < 300; i++) value = (value ^ value >> 15) * 2246822519u + 1;
  state = value | 1;
  return 1;
}

#elif PART == 1 && defined(branchy)

void prepare(void) {}

int unit(void) {
  enum { COUNT = 32 };
  uint32_t keys[COUNT];
  for (int i = 0; i < COUNT; i++) {
    uint32_t key = next_random();
    int place = i;
    for (; place > 0 && keys[place - 1] > key; place--) keys[place] = keys[place - 1];
    keys[place] = key;
  }
  return keys[0] <= keys[COUNT - 1];
}

#elif PART == 1 && defined(memory)

static struct {
  _Alignas(64) uint32_t next;
} lines[LINES];
static uint32_t cursor;

void prepare(void) {
  for (uint32_t i = 0; i < LINES; i++) lines[i].next = i;
  for (uint32_t i = LINES - 1; i > 0; i--) {
    uint32_t other = next_random() % i, next = lines[i].next;
    lines[i].next = lines[other].next;
    lines[other].next = next;
  }
}

int unit(void) {
  for (int i = 0; i < 32; i++) cursor = lines[cursor].next;
  return 1;
}

#elif PART == 2

// Data, not code: both sides of a comparison run the same instructions.
static volatile int units = UNITS, pause_units = PAUSE_UNITS;

void EXPORT(benchmarkSetupOnce)(void) { prepare(); }

int EXPORT(benchmarkRun)(void) {
  static int calls;
  int done = 0, wanted = units + (++calls % 100 ? 0 : pause_units);
  for (int i = 0; i < wanted; i++) done += unit();
  return done == wanted;
}

// The same work as a WASI command: as many calls as its argument says.
int main(int argc, char **argv) {
  prepare();
  int right = 1;
  for (int calls = argc > 1 ? atoi(argv[1]) : 1; calls > 0; calls--) right &= benchmarkRun();
  return !right;
}

#elif PART == 3

void EXPORT(unused)(volatile int *place) {
#pragma clang loop unroll(full)
  for (int i = 0; i < UNUSED; i++) place[i] = i;
}

#endif
