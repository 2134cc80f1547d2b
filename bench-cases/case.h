// What the built-in cases share.
#ifndef CASE_H
#define CASE_H

#include <stdint.h>

#ifdef __wasm__
#define EXPORT(name) __attribute__((export_name(#name))) name
#else
#define EXPORT(name) __attribute__((visibility("default"))) name
#endif

// Xorshift, so that both sides and confirm.py make the same input.
static inline uint32_t next_random(uint32_t *state) {
  *state ^= *state << 13;
  *state ^= *state >> 17;
  *state ^= *state << 5;
  return *state;
}

// Folds a value into a checksum that depends on the order.
static inline uint32_t mix(uint32_t sum, uint32_t value) { return sum * 31 + value; }

#endif
