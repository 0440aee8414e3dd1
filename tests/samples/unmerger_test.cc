#include "samples/unmerger.h"

#include <catch2/catch.hpp>
#include <random>

namespace ptscript::samples {
namespace {

// Two CPUs' flows, and a context for each of two threads on either.
struct TwoCpus {
  TwoCpus() {
    for (size_t cpu = 0; cpu < flows.size(); cpu++) {
      flows[cpu].stream = cpu;
      flows[cpu].batch = std::make_shared<trace::Batch>();
      flows[cpu].batch->steps = steps[cpu];
      for (int32_t thread = 0; thread < 2; thread++) contexts[cpu][thread].thread.tid = 100 + thread;
    }
  }

  void run(size_t cpu, size_t thread, uint32_t count) {
    const uint32_t begin = std::exchange(done[cpu], done[cpu] + count);
    runs.push_back({&flows[cpu], &contexts[cpu][thread], begin, done[cpu]});
  }
  void run_at_random(std::mt19937& random) {
    runs.clear();
    done = {};
    for (int i = 0; i < 40; i++) {
      const size_t cpu = random() % 2;
      run(cpu, random() % 8 == 0 ? 1 - cpu : cpu, 1 + random() % 5);
    }
  }

  std::array<std::array<trace::Step, 200>, 2> steps{};
  std::array<Flow, 2> flows;
  std::array<std::array<trace::Context, 2>, 2> contexts;
  std::array<uint32_t, 2> done{};
  std::vector<Run> runs;
};

std::vector<const trace::Step*> steps_of(Runs runs, auto is_wanted) {
  std::vector<const trace::Step*> steps;
  for (const Run& run : runs) {
    for (const trace::Step& step : run.steps()) {
      if (is_wanted(run, step)) steps.push_back(&step);
    }
  }
  return steps;
}

}  // namespace

TEST_CASE("the runs of threads that took turns are joined") {
  TwoCpus cpus;
  for (size_t turn = 0; turn < 10; turn++) cpus.run(turn % 2, turn % 2, 3);
  Unmerger unmerger(2);
  const Runs joined = unmerger.join(cpus.runs);
  REQUIRE(joined.size() == 2);
  CHECK(joined[0].steps().size() == 15);
  CHECK(joined[1].steps().size() == 15);
}

TEST_CASE("a thread that goes back and forth between CPUs keeps the order of its steps") {
  std::mt19937 random(1);
  for (int round = 0; round < 100; round++) {
    TwoCpus cpus;
    cpus.run_at_random(random);
    const auto of_first = [](const Run& run, const trace::Step&) { return run.context->thread.tid == 100; };
    REQUIRE(steps_of(Unmerger(2).join(cpus.runs), of_first) == steps_of(cpus.runs, of_first));
  }
}

TEST_CASE("the units that are chosen from joined runs come back in the order of the merge") {
  std::mt19937 random(2);
  TwoCpus cpus;
  for (auto& steps : cpus.steps) {
    for (trace::Step& step : steps) step.size = random() % 3;
  }
  const auto is_chosen = [](const Run&, const trace::Step& step) { return step.size != 0; };
  Unmerger unmerger(2);
  for (int round = 0; round < 100; round++) {
    cpus.run_at_random(random);
    for (const Run& run : unmerger.join(cpus.runs)) {
      for (const trace::Step* step : steps_of({&run, 1}, is_chosen))
        unmerger.chosen_of(run).push_back({run.flow, run.context, step});
    }
    std::vector<const trace::Step*> merged;
    for (const Unit& unit : unmerger.merge(cpus.runs)) merged.push_back(unit.step);
    REQUIRE(merged == steps_of(cpus.runs, is_chosen));
  }
}

}  // namespace ptscript::samples
