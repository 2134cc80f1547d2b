// Builds and frees a search tree of strings: two small allocations per key.
#include <stdlib.h>
#include <string.h>

#include "../case.h"

enum { KEYS = 4000, LONGEST = 40 };

typedef struct Node {
  struct Node *children[2];
  uint32_t key;
  char *label;
} Node;

static void insert(Node **place, uint32_t key) {
  while (*place) {
    if ((*place)->key == key) return;
    place = &(*place)->children[key > (*place)->key];
  }
  Node *node = *place = calloc(1, sizeof *node);
  size_t length = key % LONGEST;
  if (!node || !(node->label = malloc(length + 1))) abort();
  node->key = key;
  memset(node->label, 'x', length);
  node->label[length] = 0;
}

static uint32_t fold_and_free(Node *node, uint32_t sum) {
  if (!node) return sum;
  sum = mix(fold_and_free(node->children[0], sum), node->key + (uint32_t)strlen(node->label));
  sum = fold_and_free(node->children[1], sum);
  free(node->label);
  free(node);
  return sum;
}

int32_t EXPORT(benchmarkRun)(void) {
  Node *root = NULL;
  uint32_t state = 7;
  for (int i = 0; i < KEYS; i++) insert(&root, next_random(&state) % 100000);
  return (int32_t)fold_and_free(root, 0);
}
