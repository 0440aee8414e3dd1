#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "workload.h"

namespace ptscript::sim {

// Writes down what one thread really did, in the format that README.md gives.
//
// The call stack is not worked out from the branches, as a decoder must, but from where the return
// addresses lay in memory: a frame is gone once a call or a return uses its slot or a higher one,
// whatever took the thread there.
class TrueFlow {
 public:
  // The lines go to the end of `text`.
  TrueFlow(const Thread& thread, int32_t tid, std::string& text);

  // A forked process starts on a copy of its parent's stack.
  void inherit(const TrueFlow& parent) { frames_ = parent.frames_; }

  // The block of this step ran. The branch at its end is `seen` if the trace shows it.
  void ran(size_t step, bool seen);

 private:
  struct Frame {
    uint64_t return_address, slot;
  };

  void enter_handler(size_t step, uint64_t resume_address);
  void drop_frames_up_to(uint64_t slot);
  uint64_t highest_dead_slot(size_t step) const;
  void write(std::string_view kind, uint64_t from, uint64_t to, bool seen);

  const Thread& thread_;
  int32_t tid_;
  std::string& text_;
  uint64_t instructions_ = 0;
  std::vector<Frame> frames_;
  std::vector<uint64_t> interrupted_;  // where each running handler will resume
};

}  // namespace ptscript::sim
