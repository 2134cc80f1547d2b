// A stack machine that counts Collatz steps: one indirect jump per instruction.
#include "../case.h"

enum { PUSH, LOAD, STORE, ADD, MULTIPLY, HALVE, IS_ODD, LESS, JUMP, JUMP_IF_ZERO, HALT };
enum { START, VALUE, STEPS, VARIABLES };
enum { LIMIT = 300, MOST_CODE = 128 };

static int32_t code[MOST_CODE], length;

// Returns where the operand is, so that a forward jump can be filled in.
static int32_t emit(int32_t operation, int32_t operand) {
  code[length++] = operation;
  code[length++] = operand;
  return length - 1;
}

static void emit_increment(int32_t variable) {
  emit(LOAD, variable), emit(PUSH, 1), emit(ADD, 0), emit(STORE, variable);
}

void EXPORT(benchmarkSetupOnce)(void) {
  int32_t next_start = length;
  emit_increment(START);
  emit(LOAD, START), emit(STORE, VALUE);
  int32_t next_step = length;
  emit(PUSH, 1), emit(LOAD, VALUE), emit(LESS, 0);
  int32_t to_reached_one = emit(JUMP_IF_ZERO, 0);
  emit_increment(STEPS);
  emit(LOAD, VALUE), emit(IS_ODD, 0);
  int32_t to_even = emit(JUMP_IF_ZERO, 0);
  emit(LOAD, VALUE), emit(PUSH, 3), emit(MULTIPLY, 0), emit(PUSH, 1), emit(ADD, 0);
  emit(STORE, VALUE), emit(JUMP, next_step);
  code[to_even] = length;
  emit(LOAD, VALUE), emit(HALVE, 0), emit(STORE, VALUE), emit(JUMP, next_step);
  code[to_reached_one] = length;
  emit(PUSH, LIMIT - 1), emit(LOAD, START), emit(LESS, 0), emit(JUMP_IF_ZERO, next_start);
  emit(LOAD, STEPS), emit(HALT, 0);
}

// Returns the steps that the numbers from 1 to LIMIT take to reach 1.
int32_t EXPORT(benchmarkRun)(void) {
  int32_t stack[8], variables[VARIABLES] = {0}, *top = stack;
  for (const int32_t *at = code;;) {
    int32_t operation = at[0], operand = at[1];
    at += 2;
    switch (operation) {
      case PUSH: *++top = operand; break;
      case LOAD: *++top = variables[operand]; break;
      case STORE: variables[operand] = *top--; break;
      case ADD: top--, top[0] += top[1]; break;
      case MULTIPLY: top--, top[0] *= top[1]; break;
      case HALVE: *top /= 2; break;
      case IS_ODD: *top &= 1; break;
      case LESS: top--, top[0] = top[0] < top[1]; break;
      case JUMP: at = code + operand; break;
      case JUMP_IF_ZERO: at = *top-- ? at : code + operand; break;
      default: return *top;
    }
  }
}
