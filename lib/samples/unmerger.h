// With CYC packets the streams take turns every few branches. Work that keeps nothing across threads, such as
// following their stacks, goes far faster in long runs. So this undoes the merge for a moment, and then puts
// the units that were chosen from the long runs into the order of the short ones.
#pragma once

#include <unordered_map>
#include <vector>

#include "samples/flow.h"

namespace ptscript::samples {

class Unmerger {
 public:
  explicit Unmerger(size_t streams) : lanes_(streams) {}

  // The steps of each stream stay in order, and so do those of each thread. Any step of a joined run may have
  // an event. The result lasts until the next call.
  Runs join(Runs runs);
  // Where to append the units that are chosen from a joined run.
  std::vector<Unit>& chosen_of(const Run& joined) { return lanes_[joined.flow->stream].chosen; }
  // Takes the same runs as `join` did. The result lasts until the next call.
  std::span<Unit> merge(Runs runs);

 private:
  struct Lane {
    size_t open = 0;             // the joined run that the stream's next may continue, or else the blank one
    const Unit* next = nullptr;  // to be merged
    std::vector<Unit> chosen;
  };

  void begin(const Run& run);

  std::vector<Lane> lanes_;
  std::vector<Run> joined_;                       // after a blank one
  std::unordered_map<uint64_t, size_t> streams_;  // that each thread was last seen in
  std::vector<Unit> merged_;
};

}  // namespace ptscript::samples
