#include "trace/trace.h"

#include <algorithm>
#include <unordered_map>

namespace ptscript::trace {
namespace {

// Later than any record's.
constexpr uint64_t kLastOrdinal = uint64_t{1} << 38;

uint64_t kernel_address_of(const machine::Machine& machine, std::string_view name) {
  uint64_t address = 0;
  const binary::Image* searched = nullptr;
  machine.kernel().latest().for_each([&](const machine::Region& region) {
    if (region.image->kind() != binary::ImageKind::kernel ||
        std::exchange(searched, region.image) == region.image) {
      return;
    }
    for (const binary::Symbol* symbol : region.image->find_symbols(name))
      address = symbol->start + region.bias;
  });
  return address;
}

bool shows_branch_of(const Options& options, const code::Block& block) {
  const bool calls_or_returns = (block.last.flags & (code::flag::kCall | code::flag::kReturn)) != 0;
  if (options.grain >= Grain::kCalls && (calls_or_returns || block.last.exit == code::Exit::kIndirect))
    return true;
  return options.wants_branch && options.wants_branch(block.end(), block.last.flags);
}

}  // namespace

Trace::Trace(const recording::Recording& recording, const machine::Machine& machine, Config config,
             Options options)
    : machine_(machine),
      config_(std::move(config)),
      options_(std::move(options)),
      streams_(make_streams(recording, config_, machine, options_.wants_cpu)),
      graphs_({.lenient = options_.recovery == Recovery::kPerf,
               .homes = options_.grain == Grain::kFunctions,
               .shows = std::bind_front(shows_branch_of, std::cref(options_))}) {
  if (config_.branches && !config_.has_tnt) options_.quick = std::max(options_.quick, 1U);
  if (!timed()) options_.windows.clear();

  for (const machine::Machine::Change& change : machine.changes()) {
    change_times_.push_back(std::max(tsc_of(change.time), change_times_.empty() ? 0 : change_times_.back()));
  }
  std::unordered_map<int32_t, uint64_t> exits;
  for (const auto& [ordinal, tid] : machine.exits()) exits.emplace(tid, ordinal);
  for (const Stream& stream : streams_) {
    exit_ordinals_.push_back(exits.try_emplace(stream.tid(), kLastOrdinal).first->second);
  }

  const bool told_before =
      config_.switches == SwitchSource::kTracepoint || config_.switches == SwitchSource::kCpuWideRecords;
  if (told_before && config_.per_cpu && config_.traces_kernel && timed() && !config_.in_samples) {
    switch_ip_ = kernel_address_of(machine, "__switch_to");
    switch_record_ip_ = kernel_address_of(machine, config_.switches == SwitchSource::kTracepoint
                                                       ? "perf_trace_sched_switch"
                                                       : "__perf_event_task_sched_out");
    options_.grain = std::max(options_.grain, Grain::kBranches);  // a plain jump leads there
  }
  // A chunk's steps should stay in the cache. CYC packets or a coarse grain make them fewer for each byte.
  if (options_.chunk_size == 0)
    options_.chunk_size = config_.has_cyc || options_.grain < Grain::kBranches ? 24 << 10 : 12 << 10;
}

uint64_t Trace::tsc_of(uint64_t time) const {
  return time == 0 || time == recording::kNoTime ? 0 : config_.scale.to_tsc(time);
}

uint64_t Trace::time_of(const recording::Record& record) const {
  if (record.event == nullptr) return 0;
  return timed() ? tsc_of(record.id.time) : machine::moment_after(record.ordinal);
}

std::pair<machine::Moment, uint64_t> Trace::moment_at(uint64_t time) const {
  if (!timed()) return {time, time + 1};
  const size_t count = std::ranges::upper_bound(change_times_, time) - change_times_.begin();
  return {count > 0 ? machine_.changes()[count - 1].moment : 0,
          count < change_times_.size() ? change_times_[count] : ~uint64_t{0}};
}

machine::Moment Trace::turn_of(const Stream& stream, const Segment& segment) const {
  const uint64_t ordinal = segment.buffer->sample.value_or(exit_ordinals_[stream.index()]);
  return machine::moment_before(ordinal) - streams_.size() + stream.index();
}

}  // namespace ptscript::trace
