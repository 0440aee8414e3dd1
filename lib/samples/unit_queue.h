// A loop over the units of many runs would guess wrong at the end of each short run, and at each unit that it
// passes over: no processor can predict either. So the units are first lined up, with no branch for those
// choices. The line also tells the loop what to prefetch.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "samples/flow.h"

namespace ptscript::samples {

class UnitQueue {
 public:
  // How far past a ready unit one may look. Steps may be in a far core's cache.
  static constexpr size_t kAhead = 64;

  explicit UnitQueue(Runs runs) : run_(runs.data()), runs_end_(run_ + runs.size()) {}

  bool has_more() const { return run_ != runs_end_; }
  // Drops the units that were ready, and takes in more.
  [[gnu::always_inline]] void refill();
  // Drops those of the new units whose step `matters` refuses. That should not branch.
  template <class Matters>
  [[gnu::always_inline]] void skim(Matters matters);
  // Returns how many are ready. The last few are held back while more follow, so that all get their prefetch.
  [[gnu::always_inline]] size_t release();

  const trace::Step& step(size_t index) const { return *steps_[index]; }
  const Run& run(size_t index) const { return *runs_[index]; }

 private:
  static constexpr size_t kCapacity = 1024;
  static constexpr size_t kGroup = 4;
  using Group = uintptr_t __attribute__((vector_size(kGroup * sizeof(uintptr_t))));  // of pointers

  const Run* run_;
  const Run* runs_end_;
  uint32_t taken_ = 0;  // of that run's units
  size_t count_ = 0;
  size_t ready_ = 0;
  size_t held_ = 0;  // from before the last refill
  std::array<const trace::Step*, kCapacity + kAhead> steps_;
  std::array<const Run*, kCapacity + kAhead> runs_;
};

inline void UnitQueue::refill() {
  size_t count = held_ = count_ - ready_;
  std::memmove(steps_.data(), &steps_[ready_], count * sizeof(uintptr_t));
  std::memmove(runs_.data(), &runs_[ready_], count * sizeof(uintptr_t));
  const Run* run = run_;
  uint32_t taken = taken_;
  for (const Run* const end = runs_end_; run != end && count != kCapacity;) {
    const std::span<const trace::Step> rest = run->steps().subspan(taken);
    const size_t more = std::min(rest.size(), kCapacity - count);
    Group steps = Group{0, 1, 2, 3} * sizeof(trace::Step) + reinterpret_cast<uintptr_t>(rest.data());
    const Group runs = Group{} + reinterpret_cast<uintptr_t>(run);
    // Two groups hold nearly any short run.
    for (size_t at = count; at == count || at < count + more;) {
      for (int half = 0; half < 2; half++, at += kGroup, steps += kGroup * sizeof(trace::Step)) {
        std::memcpy(&steps_[at], &steps, sizeof steps);
        std::memcpy(&runs_[at], &runs, sizeof runs);
      }
    }
    count += more;
    taken = more == rest.size() ? 0 : taken + more;
    run += more == rest.size() ? 1 : 0;
  }
  run_ = run;
  taken_ = taken;
  count_ = count;
}

template <class Matters>
inline void UnitQueue::skim(Matters matters) {
  size_t count = held_;
  for (size_t at = held_, end = count_; at != end; at++) {
    const trace::Step& step = *steps_[at];
    __builtin_prefetch(&step + trace::kStepsAhead);
    steps_[count] = &step;
    runs_[count] = runs_[at];
    count += matters(step) ? 1 : 0;
  }
  count_ = count;
}

inline size_t UnitQueue::release() {
  for (size_t at = held_; at < std::min(count_, kAhead); at++) __builtin_prefetch(steps_[at]);
  ready_ = has_more() ? count_ - std::min(count_, kAhead) : count_;
  if (ready_ != 0 && !has_more()) std::fill_n(&steps_[count_], kAhead, steps_[count_ - 1]);
  return ready_;
}

}  // namespace ptscript::samples
