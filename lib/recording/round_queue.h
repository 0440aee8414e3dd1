// perf record empties each CPU's ring buffer in turn, and marks the end of each turn with FINISHED_ROUND.
// Records are thus in time order only within one buffer. But whatever is written in the next round was
// not there yet in the last, so at the end of a round it is safe to let out all that is no newer than
// the newest record of the round before. No record waits for more than two marks.
#pragma once

#include <cstdint>
#include <vector>

#include "recording/record_stream.h"

namespace ptscript::recording {

class RoundQueue {
 public:
  struct Entry {
    uint64_t time = 0;
    const uint8_t* copy = nullptr;  // null if the record was left in its file
    uint64_t offset = 0;
    uint32_t file = 0;
    uint32_t event = 0;
    uint16_t size = 0;  // 0 if the record only holds its place
    bool was_compressed = false;
  };

  void push(uint64_t time, const RawRecord& record, const Event& event, bool wanted);
  // Whether the round has reached kMaxDecompressedRound.
  bool is_full() const;
  void end_round();
  void end_last_round();

  // The next entry that the end of a round has let out, or null. Take them all before the next push.
  const Entry* pop() {
    if (next_ < ready_) return &entries_[next_++];
    if (round_ended_) start_round();
    return nullptr;
  }

 private:
  // Copies of one round's records. Its memory is used again.
  class Arena {
   public:
    const uint8_t* copy(Bytes bytes);
    size_t size() const;
    void clear() { block_ = used_ = 0; }

   private:
    std::vector<std::vector<uint8_t>> blocks_;
    size_t block_ = 0, used_ = 0;
  };

  void start_round();

  std::vector<Entry> entries_;
  size_t next_ = 0, ready_ = 0;
  uint64_t limit_ = 0;  // the newest time that the next mark lets out
  bool round_ended_ = false;
  Arena this_round_, last_round_;
  uint64_t decompressed_size_ = 0;
};

}  // namespace ptscript::recording
