// Follows links through 4 MiB in random order: every load waits for the one before.
#include "../case.h"

enum { NODES = 65536 };

// A cache line each, whatever the size of a pointer.
static struct Node {
  _Alignas(64) struct Node *next;
  uint32_t value;
} nodes[NODES];

void EXPORT(benchmarkSetupOnce)(void) {
  for (uint32_t i = 0; i < NODES; i++) nodes[i] = (struct Node){&nodes[i], i};
  // Sattolo's shuffle leaves a single cycle through all nodes.
  uint32_t state = 6;
  for (uint32_t i = NODES - 1; i > 0; i--) {
    struct Node *other = &nodes[next_random(&state) % i], *next = nodes[i].next;
    nodes[i].next = other->next;
    other->next = next;
  }
}

int32_t EXPORT(benchmarkRun)(void) {
  uint32_t sum = 0;
  for (const struct Node *node = nodes->next; node != nodes; node = node->next) sum = mix(sum, node->value);
  return (int32_t)sum;
}
