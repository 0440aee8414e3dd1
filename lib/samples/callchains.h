#pragma once

#include <span>
#include <vector>

#include "samples/sample.h"
#include "samples/session.h"
#include "unwind/unwinder.h"

namespace ptscript::samples {

using Frame = unwind::Frame;

// Puts together a sample's whole call chain: the kernel's part, and the user's part from frame pointers, from
// the LBR, from a later record or from unwinding its stack. One for each thread. See recorded.h for its use.
class Callchains {
 public:
  static constexpr size_t kNoLimit = ~size_t{0};

  // As in perf, `max_stack` limits the recorded part and the unwound part each by itself.
  explicit Callchains(const Session& session, size_t max_stack = kNoLimit)
      : session_(session), max_stack_(max_stack), unwinder_(session.unwind_tables()) {}

  // Innermost first, so that it starts with the sample's own address. Empty if the sample has no chain. It
  // lasts until the next call.
  std::span<const Frame> of(const Sample& sample);
  // For the bare addresses of a DeferredCallchain.
  std::span<const Frame> of(const recording::Words& addresses, const machine::ThreadView& thread);

 private:
  void add_addresses(size_t count, const machine::ThreadView& thread);
  bool add_last_calls(const Sample& sample, const recording::Sample& body, std::span<const uint64_t> older);
  void add_leaf_caller(const recording::Sample& body, const machine::ThreadView& thread);
  void add_unwound(const recording::Sample& body, const machine::ThreadView& thread);

  const Session& session_;
  size_t max_stack_;
  unwind::Unwinder unwinder_;
  std::vector<uint64_t> addresses_;  // with context markers
  std::vector<Frame> frames_;
};

}  // namespace ptscript::samples
