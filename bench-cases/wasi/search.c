// A WASI command: reads search.txt, and prints the word nearest to each of some misspelt ones.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { MOST_BYTES = 16384, MOST_WORDS = 4096, LONGEST_QUERY = 16 };

static int least(int a, int b) { return a < b ? a : b; }

static int edit_distance(const char *query, const char *word) {
  int row[LONGEST_QUERY + 1], length = (int)strlen(query);
  for (int i = 0; i <= length; i++) row[i] = i;
  for (; *word; word++) {
    int diagonal = row[0]++;
    for (int i = 1; i <= length; i++) {
      int replaced = diagonal + (query[i - 1] != *word);
      diagonal = row[i];
      row[i] = least(replaced, least(row[i], row[i - 1]) + 1);
    }
  }
  return row[length];
}

int main(void) {
  static const char *const queries[] = {"lighthuose", "wether",  "stairrs", "harbor",  "lantren", "mornign",
                                        "notbook",    "fishrmen", "clokwork", "suplies", "horizen", "aprentice"};
  static char text[MOST_BYTES];
  static const char *words[MOST_WORDS];
  FILE *file = fopen("search.txt", "rb");
  if (!file) return perror("search.txt"), 1;
  size_t length = fread(text, 1, sizeof text - 1, file), count = 0;
  fclose(file);
  for (size_t i = 0; i < length && count < MOST_WORDS; i++) {
    text[i] = isalpha((unsigned char)text[i]) ? (char)tolower(text[i]) : 0;
    if (text[i] && (i == 0 || !text[i - 1])) words[count++] = &text[i];
  }
  for (size_t q = 0; q < sizeof queries / sizeof *queries; q++) {
    const char *nearest = "";
    int shortest = MOST_BYTES;
    for (size_t w = 0; w < count; w++) {
      int distance = edit_distance(queries[q], words[w]);
      if (distance < shortest) shortest = distance, nearest = words[w];
    }
    printf("%s %s %d\n", queries[q], nearest, shortest);
  }
  return 0;
}
