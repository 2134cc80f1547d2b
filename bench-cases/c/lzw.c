// LZW compression of made-up prose: a hash table probed once per byte.
#include <string.h>

#include "../case.h"

enum { LENGTH = 100000, CODES = 4096, SLOTS = 8192 };
static uint8_t text[LENGTH];
static struct {
  uint32_t key;  // The prefix's code and the next byte, plus one so that 0 is free.
  uint32_t code;
} table[SLOTS];

void EXPORT(benchmarkSetupOnce)(void) {
  static const char *const words[] = {"the ",  "module ", "runs ", "beside ", "its ",  "native ",
                                      "twin ", "and ",    "each ", "result ", "is ",   "checked. "};
  uint32_t state = 3;
  for (int length = 0; length < LENGTH;) {
    const char *word = words[next_random(&state) % 12];
    while (*word && length < LENGTH) text[length++] = (uint8_t)*word++;
  }
}

// Returns a checksum of the codes. A full dictionary starts again.
int32_t EXPORT(benchmarkRun)(void) {
  uint32_t sum = 0, prefix = text[0], next_code = 256;
  memset(table, 0, sizeof table);
  for (int i = 1; i < LENGTH; i++) {
    uint32_t key = (prefix << 8 | text[i]) + 1, slot = key * 2654435761u >> 19;
    while (table[slot].key && table[slot].key != key) slot = (slot + 1) % SLOTS;
    if (table[slot].key) {
      prefix = table[slot].code;
      continue;
    }
    sum = mix(sum, prefix);
    prefix = text[i];
    table[slot].key = key;
    table[slot].code = next_code++;
    if (next_code == CODES) {
      memset(table, 0, sizeof table);
      next_code = 256;
    }
  }
  return (int32_t)mix(sum, prefix);
}
