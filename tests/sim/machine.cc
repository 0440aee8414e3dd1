#include "machine.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <random>
#include <utility>

#include "base/error.h"
#include "host.h"
#include "libipt_walk.h"
#include "recorder.h"
#include "true_flow.h"

namespace ptscript::sim {
namespace {

constexpr std::string_view kSampledEvent = "cycles:u";
constexpr int32_t kPerfPid = 1999;
constexpr int kStepsPerTurn = 256;  // how far one CPU may run ahead of the others

struct Task {
  const Block& block(size_t ahead = 0) const { return thread.block(step + ahead); }
  size_t steps_left() const { return thread.steps.size() - step; }
  Process& process() const { return *thread.process; }
  TaskId id() const { return {process().pid, tid}; }

  const Workload& workload;
  const Thread& thread;
  int32_t tid;
  uint64_t ready_at;
  size_t step = 0, spawn = 0;
  bool started = false;
  std::optional<TrueFlow> flow;
};

struct Cpu {
  Cpu(int32_t number, const Replay& options, uint64_t tsc)
      : number(number), unit(options.setup, options.habits), tsc(tsc) {}

  Origin origin() const { return {last_task, number, tsc}; }
  void spend(uint64_t ticks) { unit.advance(tsc += ticks); }

  int32_t number;
  TraceUnit unit;
  uint64_t tsc, slice_end = 0, next_sample = 0;
  uint64_t drained = 0;  // the position in the trace up to which perf has looked
  Task* task = nullptr;
  TaskId last_task;
};

Setup pointed_at(Setup setup, int32_t tid) {
  setup.threads = {tid};
  return setup;
}

class Machine {
 public:
  explicit Machine(const Replay& options)
      : options_(options),
        random_(options.seed),
        next_tid_(int32_t(2000 + random_() % 900'000)),
        recorder_(pointed_at(options.setup, next_tid_)),
        boot_(50'000'000'000'000 + random_() % 9'000'000'000'000) {
    for (int number = 0; number < recorder_.setup().buffers(); number++)
      cpus_.emplace_back(number, options, boot_);
  }

  // Loads a command at fresh random addresses, and starts its first thread.
  void launch(const std::string& folder) {
    const auto shift_to = [&](uint64_t area) {
      constexpr uint64_t kQemuBase = 0x40'0000'0000;
      return area + random_() % 0x1000'0000 * kPageSize - kQemuBase;
    };
    const Workload::Shifts shifts = {shift_to(0x5500'0000'0000), shift_to(0x7e00'0000'0000)};
    const Workload& workload = workloads_.emplace_back(folder, shifts, options_.filter);
    const Task& task = add_task(workload, workload.first_thread(), boot_);
    task.process().pid = task.tid;
    task.process().parent = kPerfPid;
    const std::string& program = workload.program();
    recorder_.comm({task.id()}, "perf-exec", false);
    recorder_.comm({task.id(), 0, boot_}, program.substr(program.rfind('/') + 1), true);
  }

  uint64_t run(const std::string& output) {
    uint64_t round_start = boot_;
    while (Cpu* cpu = earliest_cpu()) {
      if (cpu->task == nullptr) switch_in(*cpu);
      if (options_.round_every != 0 && cpu->tsc >= round_start + options_.round_every) {
        round_start = cpu->tsc;
        finish_round();
      }
      for (int i = 0; i < kStepsPerTurn && cpu->task != nullptr; i++) step(*cpu);
    }
    for (Cpu& cpu : cpus_) drain(cpu);
    recorder_.save(output);
    if (!options_.true_flow_path.empty()) write_file(options_.true_flow_path, true_flow_);
    if (!options_.bare_trace_path.empty()) {
      save_bare_trace(options_.bare_trace_path, bare_trace_, tasks_.front().process().mappings);
    }
    return instructions_;
  }

 private:
  Task& add_task(const Workload& workload, const Thread& thread, uint64_t tsc) {
    Task& task = tasks_.emplace_back(Task{workload, thread, next_tid_++, tsc + 1000});
    if (!options_.true_flow_path.empty()) task.flow.emplace(thread, task.tid, true_flow_);
    ready_.push_back(&task);
    return task;
  }

  Cpu* earliest_cpu() {
    Cpu* earliest = nullptr;
    for (Cpu& cpu : cpus_) {
      const bool has_work = cpu.task != nullptr || !ready_.empty();
      if (has_work && (earliest == nullptr || cpu.tsc < earliest->tsc)) earliest = &cpu;
    }
    return earliest;
  }

  void switch_in(Cpu& cpu) {
    Task& task = *ready_.front();
    ready_.pop_front();
    cpu.task = &task;
    cpu.last_task = task.id();
    cpu.tsc = std::max(cpu.tsc, task.ready_at) + 4000;
    cpu.slice_end = cpu.tsc + 500'000 + random_() % 5'000'000;
    cpu.next_sample = cpu.tsc + options_.sample_every;
    if (!std::exchange(task.started, true)) recorder_.itrace_start(cpu.origin());
    recorder_.context_switch({TaskId{}, cpu.number, cpu.tsc}, task.id());
    cpu.unit.start(cpu.tsc += 500, task.process().bits);
    cpu.spend(2000);
  }

  void switch_out(Cpu& cpu, bool finished) {
    Task& task = *std::exchange(cpu.task, nullptr);
    cpu.spend(4000);
    if (cpu.unit.written() - cpu.drained >= options_.chunk) drain(cpu);
    if (finished) {
      recorder_.exit(cpu.origin(), task.process().parent);
    } else {
      recorder_.context_switch(cpu.origin(), TaskId{});
      task.ready_at = cpu.tsc;
      ready_.push_back(&task);
    }
    cpu.tsc += 2000;
  }

  // perf copies what is new in the trace or, for a snapshot, its tail, be it new or not.
  void drain(Cpu& cpu) {
    PacketWriter& trace = cpu.unit.output();
    if (std::exchange(cpu.drained, trace.end()) == trace.end() || options_.aux_sample != 0) return;
    trace.keep_last(options_.snapshot != 0 ? options_.snapshot : trace.bytes().size());
    const bool lose = options_.lose_every != 0 && ++chunks_ % options_.lose_every == 0;
    const std::string_view bytes = trace.bytes();
    recorder_.trace(cpu.origin(), trace.start(), lose ? bytes.substr(0, bytes.size() / 16 * 8) : bytes, lose);
    if (!options_.bare_trace_path.empty()) bare_trace_ += bytes;
    trace.keep_last(options_.snapshot);
  }

  // A pipe has no index to find the trace by, so each round must bring the trace of its own time.
  void finish_round() {
    for (Cpu& cpu : cpus_) {
      if (options_.setup.format.container != PerfFile::Container::kPipe) break;
      if (cpu.task != nullptr) cpu.unit.interrupt(cpu.task->block().start);
      drain(cpu);
    }
    recorder_.finish_round();
  }

  void take_sample(Cpu& cpu, uint64_t ip) {
    cpu.unit.interrupt(ip);
    cpu.spend(1000);
    PacketWriter& trace = cpu.unit.output();
    if (options_.aux_sample != 0) trace.keep_last(options_.aux_sample);
    recorder_.sample(cpu.origin(), kSampledEvent, {.ip = ip, .trace = trace.bytes()});
    cpu.spend(1000);
    cpu.next_sample = cpu.tsc + options_.sample_every;
  }

  // Announces a mapping from inside the kernel, just before its first use.
  void announce(Cpu& cpu, uint32_t index, uint64_t ip) {
    Process& process = cpu.task->process();
    if (process.announced[index]) return;
    cpu.unit.interrupt(ip);
    cpu.spend(3000);
    for (size_t other = 0; other < process.mappings.size(); other++) {
      if (process.mappings[other].overlaps(process.mappings[index]))
        process.announced[other] = other == index;
    }
    recorder_.mmap(cpu.origin(), process.mappings[index]);
    cpu.spend(3000);
  }

  void spawn(Cpu& cpu, int64_t captured_tid) {
    const Task& parent = *cpu.task;
    const Thread* thread = parent.workload.thread(captured_tid);
    if (thread == nullptr || options_.setup.per_thread) return;
    Task& child = add_task(parent.workload, *thread, cpu.tsc);
    if (Process& copy = child.process(), &original = parent.process(); &copy != &original) {
      copy.pid = child.tid;
      copy.parent = original.pid;
      for (size_t i = 0; i < std::min(copy.mappings.size(), original.mappings.size()); i++) {
        const Mapping &mine = copy.mappings[i], &theirs = original.mappings[i];
        copy.announced[i] = original.announced[i] && mine.start == theirs.start && mine.path == theirs.path;
      }
      if (child.flow) child.flow->inherit(*parent.flow);
    }
    recorder_.fork(cpu.origin(), child.id());
  }

  // Runs one block, unless the kernel steps in first.
  void step(Cpu& cpu) {
    Task& task = *cpu.task;
    const Block& block = task.block();
    const Block* next = task.steps_left() > 1 ? &task.block(1) : nullptr;

    if (task.step >= options_.max_blocks || cpu.tsc >= cpu.slice_end) {
      cpu.unit.interrupt(block.start);
      return switch_out(cpu, task.step >= options_.max_blocks);
    }
    announce(cpu, block.mapping, block.start);
    if (next != nullptr) announce(cpu, next->mapping, block.start);
    if (options_.sample_every != 0 && cpu.tsc >= cpu.next_sample) take_sample(cpu, block.start);
    if (cpu.unit.enabled() && options_.overflow_every != 0 && random_() % options_.overflow_every == 0 &&
        run_unseen(task)) {
      return cpu.unit.overflow(cpu.tsc += 2000, task.block().start);
    }

    cpu.unit.synchronize(block.start);
    if (block.traced) {
      cpu.unit.enable(block.start);
      instructions_ += block.instructions;
    }
    const uint64_t stall = random_() % 16 == 0 ? 14 : 0;
    cpu.spend((block.instructions + 1) / 2 + stall);
    if (task.flow) task.flow->ran(task.step, block.traced);
    leave(cpu, block, next);
    task.step++;
    if (next == nullptr) switch_out(cpu, true);
  }

  // Moves past the few blocks that an overflow hides, if they are plain traced user code.
  bool run_unseen(Task& task) {
    const size_t count = 1 + random_() % 200;
    if (count >= task.steps_left()) return false;
    for (size_t ahead = 0; ahead <= count; ahead++) {
      const Block& block = task.block(ahead);
      if (block.exit == Exit::kKernel || !block.traced || !task.process().announced[block.mapping])
        return false;
    }
    for (size_t i = 0; i < count; i++, task.step++) {
      if (task.flow) task.flow->ran(task.step, false);
    }
    return true;
  }

  void leave(Cpu& cpu, const Block& block, const Block* next) {
    TraceUnit& unit = cpu.unit;
    if (block.exit == Exit::kKernel) {
      unit.disable();
      cpu.spend(600 + random_() % 3000);
      Task& task = *cpu.task;
      const std::vector<Capture::Spawn>& spawns = task.thread.spawns;
      if (task.spawn < spawns.size() && spawns[task.spawn].step == task.step)
        spawn(cpu, spawns[task.spawn++].tid);
    } else if (next == nullptr || !block.leads_to(next->start)) {  // a signal, before the last instruction
      if (unit.enabled()) instructions_--;
      unit.interrupt(block.last);
      cpu.spend(3000);
    } else if (!next->traced) {
      unit.disable(next->start);
    } else if (unit.enabled()) {
      if (block.calls()) unit.call(block.end);
      if (block.exit == Exit::kConditional) unit.conditional(next->start == block.target);
      if (block.exit == Exit::kIndirectCall || block.exit == Exit::kIndirectJump) unit.indirect(next->start);
      if (block.exit == Exit::kReturn) unit.ret(next->start);
    }
  }

  const Replay& options_;
  std::mt19937_64 random_;
  int32_t next_tid_;
  Recorder recorder_;
  uint64_t boot_;
  std::deque<Cpu> cpus_;
  std::deque<Workload> workloads_;
  std::deque<Task> tasks_;
  std::deque<Task*> ready_;
  std::string true_flow_, bare_trace_;
  uint64_t instructions_ = 0, chunks_ = 0;
};

}  // namespace

void Replay::take_options(Arguments& options) {
  setup.take_options(options);
  habits = {.long_tnts = options.flag("long-tnts"), .deferred_tips = options.flag("deferred-tips")};
  seed = options.number("seed", seed);
  max_blocks = options.number("max-blocks", max_blocks);
  overflow_every = options.number("overflow-every", 0);
  lose_every = options.number("lose-every", 0);
  true_flow_path = options.text("true-flow").value_or("");
  bare_trace_path = options.text("bare-trace").value_or("");
  if (!bare_trace_path.empty() && !setup.per_thread) fail("a bare trace needs --per-thread");

  round_every = options.number("round-every", 0);
  setup.rounds = round_every != 0;
  snapshot = options.number("snapshot", 0);
  setup.snapshot = snapshot != 0;
  chunk = options.number("chunk", setup.snapshot ? std::numeric_limits<uint64_t>::max() : chunk);

  aux_sample = options.number("aux-sample", 0);
  sample_every = options.number("sample-every", aux_sample != 0 ? 100'000 : 0);
  if (sample_every != 0) {
    perf_event_attr attr{.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES};
    attr.sample_period = sample_every;
    attr.sample_type = aux_sample != 0 ? PERF_SAMPLE_PERIOD | PERF_SAMPLE_AUX : PERF_SAMPLE_PERIOD;
    attr.aux_sample_size = aux_sample;
    setup.events.push_back({std::string(kSampledEvent), attr});
  }

  if (const std::optional<std::string> range = options.text("filter")) {
    const size_t at = range->find('@');
    if (at == std::string::npos) fail("a filter is OFFSET/SIZE@FILE");
    Arguments numbers(split(range->substr(0, at), "/"));
    filter = {numbers.next_number(), numbers.next_number(), range->substr(at + 1)};
    setup.filter = fmt::format("filter {:#x}/{:#x}@{}", filter.offset, filter.size, filter.path);
  }
}

uint64_t replay(const Replay& options, const std::vector<std::string>& captures, const std::string& output) {
  Machine machine(options);
  for (const std::string& folder : captures) machine.launch(folder);
  return machine.run(output);
}

}  // namespace ptscript::sim
