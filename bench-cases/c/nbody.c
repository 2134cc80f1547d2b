// Bodies under gravity: double-precision arithmetic and square roots.
#include <math.h>

#include "../case.h"

enum { BODIES = 48, STEPS = 60 };
static const double STEP = 0.001, SOFTENING = 0.01;

typedef struct {
  double position[3], velocity[3], mass;
} Body;

static Body start[BODIES];

void EXPORT(benchmarkSetupOnce)(void) {
  uint32_t state = 5;
  for (Body *body = start; body < start + BODIES; body++) {
    for (int axis = 0; axis < 3; axis++) body->position[axis] = next_random(&state) % 2000 / 1000.0;
    body->mass = 1 + next_random(&state) % 1000 / 1000.0;
  }
}

static void attract(Body *one, Body *other) {
  double gap[3], square = SOFTENING;
  for (int axis = 0; axis < 3; axis++) {
    gap[axis] = other->position[axis] - one->position[axis];
    square += gap[axis] * gap[axis];
  }
  double pull = STEP / (square * sqrt(square));
  for (int axis = 0; axis < 3; axis++) {
    one->velocity[axis] += gap[axis] * other->mass * pull;
    other->velocity[axis] -= gap[axis] * one->mass * pull;
  }
}

// Returns the kinetic energy at the end.
double EXPORT(benchmarkRun)(void) {
  Body bodies[BODIES];
  for (int i = 0; i < BODIES; i++) bodies[i] = start[i];
  for (int step = 0; step < STEPS; step++) {
    for (int i = 0; i < BODIES; i++) {
      for (int j = i + 1; j < BODIES; j++) attract(&bodies[i], &bodies[j]);
    }
    for (int i = 0; i < BODIES; i++) {
      for (int axis = 0; axis < 3; axis++) bodies[i].position[axis] += STEP * bodies[i].velocity[axis];
    }
  }
  double energy = 0;
  for (int i = 0; i < BODIES; i++) {
    const double *v = bodies[i].velocity;
    energy += bodies[i].mass * (v[0] * v[0] + v[1] * v[1] + v[2] * v[2]) / 2;
  }
  return energy;
}
