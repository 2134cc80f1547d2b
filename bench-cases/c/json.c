// A recursive-descent JSON parser: short loops over bytes, and many small calls.
#include "../case.h"

enum { RECORDS = 1500 };
static char document[RECORDS * 128];

static char *put(char *end, const char *text) {
  while (*text) *end++ = *text++;
  return end;
}

static char *put_number(char *end, uint32_t number) {
  if (number >= 10) end = put_number(end, number / 10);
  *end = (char)('0' + number % 10);
  return end + 1;
}

void EXPORT(benchmarkSetupOnce)(void) {
  static const char *const notes[] = {"null", "true", "false", "\"say \\\"hi\\\"\\n\"", "[]", "{}"};
  uint32_t state = 4;
  char *end = put(document, "[");
  for (int i = 0; i < RECORDS; i++) {
    end = put_number(put(end, i ? ",\n {\"id\": " : "{\"id\": "), next_random(&state) % 1000000);
    end = put(put(end, ", \"note\": "), notes[next_random(&state) % 6]);
    end = put(end, ", \"path\": [0");
    for (uint32_t steps = next_random(&state) % 8; steps; steps--) {
      end = put_number(put(end, ", -"), next_random(&state) % 999 + 1);
    }
    end = put(end, "]}");
  }
  put(end, "]");
}

typedef struct {
  const char *at;
  uint32_t sum;
} Parser;

static char peek(Parser *parser) {
  while (*parser->at == ' ' || *parser->at == '\n') parser->at++;
  return *parser->at;
}

static int accept(Parser *parser, const char *token) {
  peek(parser);
  const char *at = parser->at;
  while (*token && *at == *token) at++, token++;
  if (!*token) parser->at = at;
  return !*token;
}

static int parse_string(Parser *parser) {
  if (!accept(parser, "\"")) return 0;
  for (char c; (c = *parser->at++) != '"';) {
    if (c == '\\') c = *parser->at == 'n' ? (parser->at++, '\n') : *parser->at++;
    if (!c) return 0;
    parser->sum = mix(parser->sum, (uint8_t)c);
  }
  return 1;
}

static int parse_integer(Parser *parser) {
  int is_negative = accept(parser, "-");
  const char *start = parser->at;
  uint32_t value = 0;
  while (*parser->at >= '0' && *parser->at <= '9') value = value * 10 + (uint32_t)(*parser->at++ - '0');
  parser->sum = mix(parser->sum, is_negative ? -value : value);
  return parser->at > start;
}

static int parse_value(Parser *parser);

static int parse_items(Parser *parser, const char *closing, int has_keys) {
  uint32_t count = 0;
  parser->at++;
  for (; !accept(parser, closing); count++) {
    if (count && !accept(parser, ",")) return 0;
    if (has_keys && !(parse_string(parser) && accept(parser, ":"))) return 0;
    if (!parse_value(parser)) return 0;
  }
  parser->sum = mix(parser->sum, count);
  return 1;
}

static int parse_word(Parser *parser, const char *word, uint32_t value) {
  parser->sum = mix(parser->sum, value);
  return accept(parser, word);
}

static int parse_value(Parser *parser) {
  switch (peek(parser)) {
    case '{': return parse_items(parser, "}", 1);
    case '[': return parse_items(parser, "]", 0);
    case '"': return parse_string(parser);
    case 't': return parse_word(parser, "true", 1);
    case 'f': return parse_word(parser, "false", 0);
    case 'n': return parse_word(parser, "null", 2);
    default: return parse_integer(parser);
  }
}

// Returns a checksum of every value in the document, or 0 if it is malformed.
int32_t EXPORT(benchmarkRun)(void) {
  Parser parser = {document, 0};
  return parse_value(&parser) && !peek(&parser) ? (int32_t)parser.sum : 0;
}
