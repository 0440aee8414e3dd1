// The LBR is a ring of a few dozen registers, so a deep stack overwrites its own oldest calls. If the oldest
// call that a sample still has sat in the same register at the thread's previous sample, then the calls below
// it there are taken to be under way still. That is a guess, which is why it takes --stitch-lbr.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "recording/record.h"

namespace ptscript::samples {

class LbrStitcher {
 public:
  explicit LbrStitcher(uint64_t ring_size) : ring_size_(ring_size) {}

  // The addresses of the calls that `calls` has lost, newest first. They last until the thread's next sample.
  std::span<const uint64_t> older_calls(int32_t tid, const recording::BranchStack& calls);

 private:
  struct Previous {
    uint64_t top = 0;             // the register of its newest call
    std::vector<uint64_t> words;  // three for each call
    std::vector<uint64_t> older;
  };

  uint64_t ring_size_;
  std::unordered_map<int32_t, Previous> threads_;
};

}  // namespace ptscript::samples
