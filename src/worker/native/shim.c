// The timer functions that a twin may import. It is built as libengine.so, the name that
// Sightglass's native builds link against. The numbers follow `Control::IMPORTS` in timer.rs.

void (*wasmbench_control)(unsigned);

void wasmbench_start(void) { wasmbench_control(0); }
void wasmbench_stop(void) { wasmbench_control(1); }
void wasmbench_restart(void) { wasmbench_control(2); }
void bench_start(void) { wasmbench_control(3); }
void bench_end(void) { wasmbench_control(4); }
