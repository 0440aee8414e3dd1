#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "recording/record.h"
#include "samples/flow.h"

namespace ptscript::samples {

enum class Kind : uint8_t {
  kBranch,
  kInstruction,
  kCycles,
  kTransaction,
  kPtwrite,
  kRatio,
  kPsb,
  kMwait,
  kPowerEntry,
  kExecutionStop,
  kPowerExit,
  kControlFlow,
  kInterruptFlag,
  kPebs,      // stands for the recorded events whose samples are in the trace
  kProbe,     // there is a source for each probe,
  kRecorded,  // and for each recorded event
};

// The attribute type that perf gives to events of its own making.
inline constexpr uint32_t kSynthesizedType = 0x80000000;

// An event that samples belong to, whether it was recorded or is made from the trace.
struct Source {
  size_t index = 0;  // in the Catalog
  Kind kind = Kind::kRecorded;
  std::string name;  // printable
  recording::Attr attr;
  uint64_t id = 0;
  bool is_off_cpu = false;     // see recording::Event
  bool has_callchain = false;  // its own, or one that --itrace adds

  // Whether its samples are branches, with a source and a target.
  bool is_branches() const;
  // Whether its branch stack holds the calls that have not returned.
  bool has_last_calls() const {
    return (attr.branch_sample_type & recording::branch_sample_type::kCallStack) != 0;
  }
  // Whether the `addr` of its samples is worth a symbol.
  bool addr_is_code() const;
};

struct LastBranch {
  uint64_t from = 0;
  uint64_t to = 0;
  code::Flags flags = 0;
};

// What depends on the samples before this one. Only the Sequencer fills it in.
struct Past {
  uint64_t shown_time = 0;    // by --reltime or --deltatime
  uint64_t instructions = 0;  // since the last sample that had these two
  uint64_t cycles = 0;
  uint32_t data_source_width = 0;
  std::span<const char> trace;                         // as a plugin printed it
  const binary::SourceText* source = nullptr;          // for srccode: its own,
  const binary::SourceText* earlier_source = nullptr;  // and the last one in its thread
  // With perf's context markers. If the sample has a chain of its own, this is the rest: see Callchains.
  std::span<const uint64_t> callchain;
  std::span<const LastBranch> last_branches;  // newest first

  bool has_more_than_time() const {
    return (instructions | cycles | data_source_width | trace.size() | callchain.size() |
            last_branches.size()) != 0 ||
           source != nullptr || earlier_source != nullptr;
  }
};

struct Sample {
  const Source* source = nullptr;
  const trace::Context* context = nullptr;
  uint64_t time = 0;  // in nanoseconds
  uint64_t period = 1;
  uint64_t ip = 0;
  uint64_t addr = 0;
  const code::Site* site = nullptr;    // of `ip`
  const code::Site* target = nullptr;  // of `addr`
  code::Flags flags = 0;
  Indent indent{};
  const code::Instruction* instruction = nullptr;  // if it was asked for, and there is one
  const trace::Event* event = nullptr;             // from the trace
  const recording::Record* record = nullptr;       // of a recorded sample
  const Past* past = nullptr;
};

// The place that a call or a return is named for, and its address. Nothing for other samples. The place is
// null if the address is not one of code.
[[gnu::always_inline]] inline std::pair<const code::Site*, uint64_t> function_of(const Sample& sample) {
  namespace flag = code::flag;
  if ((sample.flags & (flag::kCall | flag::kTraceBegin)) != 0) {
    const bool is_code = sample.source->kind == Kind::kBranch || sample.source->addr_is_code();
    return {is_code ? sample.target : nullptr, sample.addr};
  }
  if ((sample.flags & (flag::kReturn | flag::kTraceEnd)) != 0) return {sample.site, sample.ip};
  return {nullptr, 0};
}

}  // namespace ptscript::samples
