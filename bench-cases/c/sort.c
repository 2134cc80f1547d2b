// Quicksort on random keys: branches that cannot be predicted.
#include "../case.h"

enum { COUNT = 20000, SMALL = 12 };
static uint32_t keys[COUNT];

static void insertion_sort(uint32_t *items, int count) {
  for (int i = 1; i < count; i++) {
    uint32_t item = items[i];
    int place = i;
    for (; place > 0 && items[place - 1] > item; place--) items[place] = items[place - 1];
    items[place] = item;
  }
}

static void quicksort(uint32_t *items, int count) {
  while (count > SMALL) {
    uint32_t pivot = items[(count - 1) / 2];
    int left = -1, right = count;
    for (;;) {
      while (items[++left] < pivot) {}
      while (items[--right] > pivot) {}
      if (left >= right) break;
      uint32_t swapped = items[left];
      items[left] = items[right];
      items[right] = swapped;
    }
    quicksort(items, right + 1);
    items += right + 1;
    count -= right + 1;
  }
  insertion_sort(items, count);
}

void EXPORT(benchmarkSetupEach)(void) {
  uint32_t state = 1;
  for (int i = 0; i < COUNT; i++) keys[i] = next_random(&state);
}

int32_t EXPORT(benchmarkRun)(void) {
  quicksort(keys, COUNT);
  uint32_t sum = 0;
  for (int i = 0; i < COUNT; i++) sum = mix(sum, keys[i]);
  return (int32_t)sum;
}
