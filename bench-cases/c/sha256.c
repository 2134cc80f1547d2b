// SHA-256 of 64 KiB: rotations and additions in long dependent chains.
#include <math.h>
#include <string.h>

#include "../case.h"

enum { LENGTH = 65536, BLOCK = 64, ROUNDS = 64 };
static uint8_t message[LENGTH + BLOCK];
static uint32_t initial[8], constants[ROUNDS];

static uint32_t fraction_bits(double root) { return (uint32_t)((root - floor(root)) * 4294967296.0); }

static uint32_t rotate(uint32_t word, int bits) { return word >> bits | word << (32 - bits); }

void EXPORT(benchmarkSetupOnce)(void) {
  // The standard defines its constants by the roots of the first primes.
  for (int found = 0, number = 2; found < ROUNDS; number++) {
    int divisor = 2;
    while (number % divisor) divisor++;
    if (divisor < number) continue;
    if (found < 8) initial[found] = fraction_bits(sqrt(number));
    constants[found++] = fraction_bits(cbrt(number));
  }
  uint32_t state = 2;
  for (int i = 0; i < LENGTH; i++) message[i] = (uint8_t)next_random(&state);
  message[LENGTH] = 0x80;
  for (int i = 0; i < 4; i++) message[LENGTH + BLOCK - 1 - i] = (uint8_t)(LENGTH * 8 >> 8 * i);
}

static void compress(uint32_t hash[8], const uint8_t *block) {
  uint32_t words[ROUNDS];
  for (int i = 0; i < 16; i++, block += 4) {
    words[i] = (uint32_t)block[0] << 24 | block[1] << 16 | block[2] << 8 | block[3];
  }
  for (int i = 16; i < ROUNDS; i++) {
    uint32_t far = words[i - 15], near = words[i - 2];
    words[i] = words[i - 16] + (rotate(far, 7) ^ rotate(far, 18) ^ far >> 3) + words[i - 7] +
               (rotate(near, 17) ^ rotate(near, 19) ^ near >> 10);
  }
  uint32_t a = hash[0], b = hash[1], c = hash[2], d = hash[3];
  uint32_t e = hash[4], f = hash[5], g = hash[6], h = hash[7];
  for (int i = 0; i < ROUNDS; i++) {
    uint32_t choice = (e & f) ^ (~e & g), majority = (a & b) ^ (a & c) ^ (b & c);
    uint32_t first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + choice + constants[i] + words[i];
    uint32_t second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + majority;
    h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
  }
  const uint32_t mixed[8] = {a, b, c, d, e, f, g, h};
  for (int i = 0; i < 8; i++) hash[i] += mixed[i];
}

// Returns the first eight bytes of the digest.
int64_t EXPORT(benchmarkRun)(void) {
  uint32_t hash[8];
  memcpy(hash, initial, sizeof hash);
  for (int offset = 0; offset <= LENGTH; offset += BLOCK) compress(hash, message + offset);
  return (int64_t)((uint64_t)hash[0] << 32 | hash[1]);
}
