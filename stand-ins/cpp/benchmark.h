// A stand-in for Google Benchmark, which turns its benchmarks into wasmbench cases. wasmbench puts
// it in the place of <benchmark/benchmark.h> in its own builds. Settings for sampling and reporting
// are accepted and ignored.
#ifndef WASMBENCH_GOOGLE_BENCHMARK_H
#define WASMBENCH_GOOGLE_BENCHMARK_H

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <initializer_list>
#include <iosfwd>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "../../wasmbench.h"

#define BENCHMARK_UNUSED __attribute__((unused))
#define BENCHMARK_ALWAYS_INLINE __attribute__((always_inline))
#define BENCHMARK_NOINLINE __attribute__((noinline))
#define BENCHMARK_OVERRIDE override
#define BENCHMARK_RESTRICT __restrict

// wasmbench defines this where a program has a `main` of its own.
extern "C" __attribute__((weak, visibility("hidden"))) int wasmbench_main(int, char **);

// `main` runs once, and is suspended where it reaches the wanted benchmark.
WASMBENCH_IMPORT_(suspend) void wasmbench_suspend(void);
#ifdef __wasm__
static inline void wasmbench_on_new_stack(void (*work)()) { work(); }
#else
extern "C" void wasmbench_on_new_stack(void (*work)());
#endif

namespace benchmark {

using IterationCount = int64_t;
using ComplexityN = int64_t;
enum TimeUnit { kNanosecond, kMicrosecond, kMillisecond, kSecond };
enum BigO { oNone, o1, oN, oNSquared, oNCubed, oLogN, oNLogN, oAuto, oLambda };
enum StatisticUnit { kTime, kPercentage };

struct Counter {
  enum Flags {
    kDefaults, kIsRate, kAvgThreads, kAvgThreadsRate, kIsIterationInvariant,
    kIsIterationInvariantRate, kAvgIterations, kAvgIterationsRate, kInvert,
  };
  enum OneK { kIs1000 = 1000, kIs1024 = 1024 };
  double value;
  Counter(double start = 0, Flags = kDefaults, OneK = kIs1000) : value(start) {}
  operator double const &() const { return value; }
  operator double &() { return value; }
};
inline Counter::Flags operator|(Counter::Flags one, Counter::Flags) { return one; }
using UserCounters = std::map<std::string, Counter>;

// wasm has no operand that can be a register or memory, so both sides keep the value in memory.
template <class T> inline BENCHMARK_ALWAYS_INLINE void DoNotOptimize(T &&value) {
  __asm__ __volatile__("" : : "r"(std::addressof(value)) : "memory");
}
inline BENCHMARK_ALWAYS_INLINE void ClobberMemory() { __asm__ __volatile__("" : : : "memory"); }

class State {
 public:
  struct BENCHMARK_UNUSED Value {};
  struct Iterator {
    IterationCount left;
    State *state;
    Value operator*() const { return Value(); }
    void operator++() { --left; }
    BENCHMARK_ALWAYS_INLINE bool operator!=(const Iterator &) const {
      if (__builtin_expect(left != 0, 1)) return true;
      state->Finish();
      return false;
    }
  };

  const IterationCount max_iterations;
  UserCounters counters;

  State(std::string name, std::vector<int64_t> arguments, IterationCount n)
      : max_iterations(n), name_(std::move(name)), arguments_(std::move(arguments)) {}

  Iterator begin() { return Iterator{max_iterations, this}; }
  Iterator end() {
    Begin();
    return Iterator{0, this};
  }
  bool KeepRunning() { return KeepRunningBatch(1); }
  bool KeepRunningBatch(IterationCount count) {
    if (__builtin_expect(!has_begun_, 0)) {
      if (count > 1) Skip("KeepRunningBatch makes more operations than it is asked for");
      Begin();
    }
    if (__builtin_expect(done_ == max_iterations, 0)) return Finish(), false;
    return ++done_, true;
  }
  void PauseTiming() { wasmbench_stop(), is_paused_ = true; }
  void ResumeTiming() { is_paused_ = false, wasmbench_start(); }
  void SetIterationTime(double seconds) { manual_seconds_ += seconds; }

  void SkipWithError(const std::string &why) { wasmbench_fail(why.data(), why.size()); }
  void SkipWithMessage(const std::string &why) { Skip("it skips itself: " + why); }
  bool skipped() const { return false; }
  bool error_occurred() const { return false; }

  int64_t range(size_t index = 0) const {
    if (index >= arguments_.size()) WASMBENCH_FAIL("state.range asks for an argument that it lacks");
    return arguments_[index];
  }
  int64_t range_x() const { return range(0); }
  int64_t range_y() const { return range(1); }
  size_t range_size() const { return arguments_.size(); }
  IterationCount iterations() const { return done_; }
  int threads() const { return 1; }
  int thread_index() const { return 0; }
  std::string name() const { return name_; }

  void SetBytesProcessed(int64_t total) { WASMBENCH_BYTES(PerOperation(bytes_ = total)); }
  void SetItemsProcessed(int64_t total) { WASMBENCH_ITEMS(PerOperation(items_ = total)); }
  int64_t bytes_processed() const { return bytes_; }
  int64_t items_processed() const { return items_; }
  void SetComplexityN(ComplexityN) {}
  void SetLabel(const std::string &) {}

 private:
  friend class Benchmark;
  static void Skip(const std::string &why) {
    std::string message = "wasmbench-skip: " + why;
    wasmbench_fail(message.data(), message.size());
  }
  uint64_t PerOperation(int64_t total) const { return uint64_t(total / max_iterations); }
  void Begin() { has_begun_ = true, wasmbench_restart(); }
  void Finish() {
    if (!is_paused_) wasmbench_stop();
    done_ = max_iterations, has_finished_ = true;
  }

  std::string name_;
  std::vector<int64_t> arguments_;
  IterationCount done_ = 0;
  int64_t bytes_ = 0, items_ = 0;
  double manual_seconds_ = 0;
  bool has_begun_ = false, has_finished_ = false, is_paused_ = false;
};

inline std::vector<int64_t> CreateDenseRange(int64_t low, int64_t high, int step) {
  std::vector<int64_t> values;
  for (int64_t value = low; value <= high; value += step) values.push_back(value);
  return values;
}

// Both ends, and between them the powers of `factor`, their negatives and zero.
inline std::vector<int64_t> CreateRange(int64_t low, int64_t high, int factor) {
  std::set<int64_t> values = {low, high};
  if (low < 0 && 0 < high) values.insert(0);
  for (int64_t power = 1;; power *= factor) {
    for (int64_t value : {power, -power}) {
      if (low < value && value < high) values.insert(value);
    }
    if (factor < 2 || power > std::numeric_limits<int64_t>::max() / factor) break;
  }
  return std::vector<int64_t>(values.begin(), values.end());
}

class Benchmark;

namespace internal {

// Benchmarks get their names at run time, so a key is a hash of the name and of its repeats.
struct Task {
  bool has_offered = false;
  bool is_listing = false;
  uint64_t key = 0;
  std::function<void(IterationCount)> found;
  std::map<std::string, uint64_t> repeats;

  uint64_t KeyOf(const std::string &name) {
    uint64_t hash = 0xcbf29ce484222325;
    for (char byte : name) hash = (hash ^ uint8_t(byte)) * 0x100000001b3;
    return (hash >> 2) + repeats[name]++;
  }
};

inline Task &CurrentTask() {
  static Task task;
  return task;
}

inline std::vector<std::unique_ptr<Benchmark>> &Registered() {
  static std::vector<std::unique_ptr<Benchmark>> all;
  return all;
}

using Benchmark = ::benchmark::Benchmark;

}  // namespace internal

#define WASMBENCH_IGNORED_(name) \
  template <class... Any> Benchmark *name(Any &&...) { return this; }

class Benchmark {
 public:
  using Hook = std::function<void(const State &)>;

  explicit Benchmark(std::string name = "", std::function<void(State &)> body = nullptr)
      : name_(std::move(name)), body_(std::move(body)) {}
  virtual ~Benchmark() {}
  virtual void Run(State &state) { body_(state); }

  Benchmark *Name(const std::string &name) { return name_ = name, this; }
  Benchmark *Arg(int64_t value) { return Args({value}); }
  Benchmark *Args(const std::vector<int64_t> &values) { return arguments_.push_back(values), this; }
  Benchmark *ArgPair(int64_t x, int64_t y) { return Args({x, y}); }
  Benchmark *ArgName(const std::string &name) { return ArgNames({name}); }
  Benchmark *ArgNames(const std::vector<std::string> &names) { return labels_ = names, this; }
  Benchmark *RangeMultiplier(int factor) { return factor_ = factor, this; }
  Benchmark *Range(int64_t low, int64_t high) { return Ranges({{low, high}}); }
  Benchmark *RangePair(int64_t a, int64_t b, int64_t c, int64_t d) { return Ranges({{a, b}, {c, d}}); }
  Benchmark *DenseRange(int64_t low, int64_t high, int step = 1) {
    return ArgsProduct({CreateDenseRange(low, high, step)});
  }
  Benchmark *Ranges(const std::vector<std::pair<int64_t, int64_t>> &ranges) {
    std::vector<std::vector<int64_t>> lists;
    for (const auto &range : ranges) lists.push_back(CreateRange(range.first, range.second, factor_));
    return ArgsProduct(lists);
  }
  Benchmark *ArgsProduct(const std::vector<std::vector<int64_t>> &lists) {
    size_t count = 1;
    for (const auto &list : lists) count *= list.size();
    for (size_t index = 0; index < count; index++) {
      std::vector<int64_t> values;
      size_t rest = index;
      for (const auto &list : lists) values.push_back(list[rest % list.size()]), rest /= list.size();
      Args(values);
    }
    return this;
  }
  Benchmark *Apply(const std::function<void(Benchmark *)> &change) { return change(this), this; }
  Benchmark *Setup(const Hook &hook) { return set_up_ = hook, this; }
  Benchmark *Teardown(const Hook &hook) { return tear_down_ = hook, this; }
  Benchmark *UseManualTime() { return has_manual_time_ = true, this; }
  Benchmark *Threads(int count) { return (count == 1 ? has_one_thread_ : has_threads_) = true, this; }
  Benchmark *ThreadRange(int low, int high) { return Threads(low)->Threads(high); }
  Benchmark *DenseThreadRange(int low, int high, int = 1) { return ThreadRange(low, high); }
  Benchmark *ThreadPerCpu() { return Threads(0); }
  WASMBENCH_IGNORED_(Unit) WASMBENCH_IGNORED_(MinTime) WASMBENCH_IGNORED_(MinWarmUpTime)
  WASMBENCH_IGNORED_(Iterations) WASMBENCH_IGNORED_(Repetitions) WASMBENCH_IGNORED_(Complexity)
  WASMBENCH_IGNORED_(ReportAggregatesOnly) WASMBENCH_IGNORED_(DisplayAggregatesOnly)
  WASMBENCH_IGNORED_(UseRealTime) WASMBENCH_IGNORED_(MeasureProcessCPUTime)
  WASMBENCH_IGNORED_(ComputeStatistics)

  void Offer(internal::Task &task) {
    if (name_.compare(0, 9, "DISABLED_") == 0) return;
    if (arguments_.empty()) arguments_.emplace_back();
    for (const auto &values : arguments_) {
      std::string name = name_;
      for (size_t index = 0; index < values.size(); index++) {
        bool has_label = index < labels_.size() && !labels_[index].empty();
        name += "/" + (has_label ? labels_[index] + ":" : "") + std::to_string(values[index]);
      }
      if (has_threads_) {
        Offer(task, name + "/threads", [](IterationCount) {
          State::Skip("it asks for threads, which wasm cannot start");
        });
      }
      if (has_one_thread_ || !has_threads_) {
        Offer(task, name, [&](IterationCount n) { Measure(State(name, values, n)); });
      }
    }
  }

 private:
  static void Offer(internal::Task &task, const std::string &name, std::function<void(IterationCount)> run) {
    uint64_t key = task.KeyOf(name);
    if (task.is_listing) std::printf("\nwasmbench-case %llu %s\n", (unsigned long long)key, name.c_str());
    if (!task.is_listing && key == task.key) task.found = std::move(run), wasmbench_suspend();
  }

  void Measure(State &&state) {
    if (set_up_) set_up_(state);
    Run(state);
    if (!state.has_finished_) WASMBENCH_FAIL("it returned before its loop over the state had ended");
    if (has_manual_time_) wasmbench_elapsed(uint64_t(state.manual_seconds_ * 1e9));
    if (tear_down_) tear_down_(state);
  }

  std::string name_;
  std::function<void(State &)> body_;
  std::vector<std::vector<int64_t>> arguments_;
  std::vector<std::string> labels_;
  Hook set_up_, tear_down_;
  int factor_ = 8;
  bool has_manual_time_ = false, has_threads_ = false, has_one_thread_ = false;
};

class Fixture : public Benchmark {
 public:
  void Run(State &state) override { SetUp(state), BenchmarkCase(state), TearDown(state); }
  virtual void SetUp(const State &) {}
  virtual void TearDown(const State &) {}
  virtual void SetUp(State &state) { SetUp(static_cast<const State &>(state)); }
  virtual void TearDown(State &state) { TearDown(static_cast<const State &>(state)); }

 protected:
  virtual void BenchmarkCase(State &) = 0;
};

namespace internal {

inline Benchmark *Register(Benchmark *benchmark) {
  Registered().emplace_back(benchmark);
  return benchmark;
}

}  // namespace internal

template <class Body, class... Extra>
Benchmark *RegisterBenchmark(const std::string &name, Body body, Extra... extra) {
  return internal::Register(new Benchmark(name, [=](State &state) mutable { body(state, extra...); }));
}

template <class... Any> size_t RunSpecifiedBenchmarks(Any &&...) {
  internal::CurrentTask().has_offered = true;
  for (auto &benchmark : internal::Registered()) benchmark->Offer(internal::CurrentTask());
  return internal::Registered().size();
}

inline void Initialize(int *, char **, void (*)() = nullptr) {}
inline bool ReportUnrecognizedArguments(int, char **) { return false; }
inline void MaybeReenterWithoutASLR(int, char **) {}
inline void AddCustomContext(const std::string &, const std::string &) {}
inline void SetDefaultTimeUnit(TimeUnit) {}
inline void Shutdown() {}
inline void ClearRegisteredBenchmarks() { internal::Registered().clear(); }

namespace internal {

inline void RunMain() {
  char name[] = "benchmarks", *arguments[] = {name, nullptr};
  if (!wasmbench_main) return (void)RunSpecifiedBenchmarks();
  // Some return the number of benchmarks that they have run.
  if (wasmbench_main(1, arguments) == 0 || CurrentTask().has_offered) return;
  std::fputs("its main returned an error\n", stderr);
  std::exit(1);
}

}  // namespace internal
}  // namespace benchmark

#define WASMBENCH_ENTRY_ extern "C" __attribute__((weak, visibility("default"))) void

WASMBENCH_ENTRY_ wasmbench_find(uint64_t key) {
  benchmark::internal::CurrentTask().key = key;
  wasmbench_on_new_stack(benchmark::internal::RunMain);
}

WASMBENCH_ENTRY_ wasmbench_case(uint64_t, uint64_t n) {
  auto &found = benchmark::internal::CurrentTask().found;
  if (!found) WASMBENCH_FAIL("wasmbench-skip: this build does not offer it");
  found(benchmark::IterationCount(n));
}

WASMBENCH_ENTRY_ wasmbench_list() {
  benchmark::internal::CurrentTask().is_listing = true;
  benchmark::internal::RunMain();
  std::fflush(stdout);
}

#define WASMBENCH_REGISTER_(...) \
  static ::benchmark::Benchmark *WASMBENCH_JOIN_(wasmbench_benchmark_, __COUNTER__) BENCHMARK_UNUSED = (__VA_ARGS__)
#define WASMBENCH_FUNCTION_(name, ...) \
  WASMBENCH_REGISTER_(::benchmark::RegisterBenchmark(name, [](::benchmark::State &state) { __VA_ARGS__; }))

#define BENCHMARK(...) WASMBENCH_FUNCTION_(#__VA_ARGS__, __VA_ARGS__(state))
#define BENCHMARK_NAMED(function, name) WASMBENCH_FUNCTION_(#function "/" #name, function(state))
#define BENCHMARK_CAPTURE(function, name, ...) \
  WASMBENCH_FUNCTION_(#function "/" #name, function(state, __VA_ARGS__))
#define BENCHMARK_TEMPLATE(function, ...) \
  WASMBENCH_FUNCTION_(#function "<" #__VA_ARGS__ ">", function<__VA_ARGS__>(state))
#define BENCHMARK_TEMPLATE1 BENCHMARK_TEMPLATE
#define BENCHMARK_TEMPLATE2 BENCHMARK_TEMPLATE
#define BENCHMARK_TEMPLATE1_CAPTURE(function, type, name, ...) BENCHMARK_CAPTURE(function<type>, name, __VA_ARGS__)
#define BENCHMARK_TEMPLATE2_CAPTURE(function, a, b, name, ...) \
  WASMBENCH_FUNCTION_(#function "<" #a "," #b ">/" #name, function<a, b>(state, __VA_ARGS__))
#define BENCHMARK_WITH_ARG(function, x) BENCHMARK(function)->Arg(x)
#define BENCHMARK_WITH_ARG2(function, x, y) BENCHMARK(function)->ArgPair(x, y)
#define BENCHMARK_WITH_UNIT(function, unit) BENCHMARK(function)
#define BENCHMARK_RANGE(function, ...) BENCHMARK(function)->Range(__VA_ARGS__)
#define BENCHMARK_RANGE2(function, ...) BENCHMARK(function)->RangePair(__VA_ARGS__)

#define WASMBENCH_FIXTURE_(base, method, name, ...)                  \
  class base##_##method##_Benchmark : public __VA_ARGS__ {           \
   public:                                                           \
    base##_##method##_Benchmark() { this->Name(name "/" #method); }  \
                                                                     \
   protected:                                                        \
    void BenchmarkCase(::benchmark::State &) override;               \
  };
#define WASMBENCH_CASE_OF_(base, method) void base##_##method##_Benchmark::BenchmarkCase

// One more step lets the fixture's name be a macro.
#define WASMBENCH_CLASS_OF_(base, method) base##_##method##_Benchmark

#define BENCHMARK_REGISTER_F(base, method) \
  WASMBENCH_REGISTER_(::benchmark::internal::Register(new WASMBENCH_CLASS_OF_(base, method)))
#define BENCHMARK_DEFINE_F(base, method) \
  WASMBENCH_FIXTURE_(base, method, #base, base) WASMBENCH_CASE_OF_(base, method)
#define BENCHMARK_F(base, method) \
  WASMBENCH_FIXTURE_(base, method, #base, base) BENCHMARK_REGISTER_F(base, method); WASMBENCH_CASE_OF_(base, method)
#define BENCHMARK_TEMPLATE_DEFINE_F(base, method, ...) \
  WASMBENCH_FIXTURE_(base, method, #base "<" #__VA_ARGS__ ">", base<__VA_ARGS__>) WASMBENCH_CASE_OF_(base, method)
#define BENCHMARK_TEMPLATE_F(base, method, ...)                                    \
  WASMBENCH_FIXTURE_(base, method, #base "<" #__VA_ARGS__ ">", base<__VA_ARGS__>) \
  BENCHMARK_REGISTER_F(base, method); WASMBENCH_CASE_OF_(base, method)
#define BENCHMARK_TEMPLATE1_F BENCHMARK_TEMPLATE_F
#define BENCHMARK_TEMPLATE2_F BENCHMARK_TEMPLATE_F
#define BENCHMARK_TEMPLATE1_DEFINE_F BENCHMARK_TEMPLATE_DEFINE_F
#define BENCHMARK_TEMPLATE2_DEFINE_F BENCHMARK_TEMPLATE_DEFINE_F
#define BENCHMARK_TEMPLATE_METHOD_F(base, method)                                    \
  template <class... Args> struct base##_##method##_Template : base<Args...> {       \
    using Base = base<Args...>;                                                      \
    void BenchmarkCase(::benchmark::State &) override;                               \
  };                                                                                 \
  template <class... Args> void base##_##method##_Template<Args...>::BenchmarkCase
#define BENCHMARK_TEMPLATE_INSTANTIATE_F(base, method, ...)                                         \
  WASMBENCH_REGISTER_(::benchmark::internal::Register(new base##_##method##_Template<__VA_ARGS__>)) \
      ->Name(#base "<" #__VA_ARGS__ ">/" #method)

// It takes the semicolon that follows it, if there is one.
#define BENCHMARK_MAIN() static_assert(true, "");

#endif
