#include "samples/unmerger.h"

#include <bit>

#include "calls/stack.h"

namespace ptscript::samples {

Runs Unmerger::join(Runs runs) {
  joined_.assign(1, {});
  for (const Run& run : runs) {
    Run& open = joined_[lanes_[run.flow->stream].open];
    if (open.context == run.context && open.end == run.begin) [[likely]] {
      open.end = run.end;
    } else {
      begin(run);
    }
  }
  return Runs(joined_).subspan(1);
}

// A thread that has come from another stream must not be followed any further there before it is here.
void Unmerger::begin(const Run& run) {
  size_t& last = streams_.try_emplace(calls::owner_of(*run.context), run.flow->stream).first->second;
  lanes_[std::exchange(last, run.flow->stream)].open = 0;
  Lane& lane = lanes_[run.flow->stream];
  lane.open = joined_.size();
  lane.next = nullptr;
  lane.chosen.clear();
  joined_.push_back(run);
}

std::span<Unit> Unmerger::merge(Runs runs) {
  // A short run has a few units or none, and no processor could predict which. So this many are copied
  // anyway.
  constexpr size_t kAtOnce = 2;
  const auto address = [](const trace::Step* step) { return std::bit_cast<uintptr_t>(step); };
  size_t count = 0;
  for (const Run& run : Runs(joined_).subspan(1)) {
    Lane& lane = lanes_[run.flow->stream];
    if (lane.next != nullptr) continue;
    count += lane.chosen.size();
    lane.chosen.insert(lane.chosen.end(), kAtOnce, {.step = std::bit_cast<const trace::Step*>(UINTPTR_MAX)});
    lane.next = lane.chosen.data();
    lane.open = 0;
  }
  if (merged_.size() < count + kAtOnce) merged_.resize(count + kAtOnce);
  Unit* out = merged_.data();
  for (const Run& run : runs) {
    const uintptr_t end = address(std::to_address(run.steps().end()));
    const Unit* next = lanes_[run.flow->stream].next;
    do {
      size_t taken = 0;
      for (size_t i = 0; i < kAtOnce; i++) {
        out[i] = next[i];
        taken += address(next[i].step) < end ? 1 : 0;
      }
      out += taken;
      next += taken;
    } while (address(next->step) < end);
    lanes_[run.flow->stream].next = next;
  }
  return {merged_.data(), out};
}

}  // namespace ptscript::samples
