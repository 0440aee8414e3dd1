// perf record empties each CPU's ring buffer in turn, and marks the end of each turn with FINISHED_ROUND.
// Records are thus in time order only within one buffer. But whatever is written in the next round was
// not there yet in the last, so at the end of a round it is safe to let out all that is no newer than
// the newest record of the round before. No record waits for more than two marks.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "recording/record_stream.h"

namespace ptscript::recording {

class RoundQueue {
 public:
  // A round may have millions of records, so this is small.
  struct Entry {
    static constexpr uint16_t kNotKept = UINT16_MAX;

    uint64_t time = 0;
    uint32_t stretch = 0;       // its serial number, which may wrap around
    uint16_t start = kNotKept;  // within the stretch
    uint16_t event = 0;

    // Otherwise the record only holds its place.
    bool is_kept() const { return start != kNotKept; }
  };

  explicit RoundQueue(const Recording& recording) : recording_(recording) {}

  void push(uint64_t time, const RawRecord& record, const Event& event, bool wanted) {
    if (!entries_.empty() && time < entries_.back().time) run_ends_.push_back(entries_.size());
    Entry& entry = entries_.emplace_back();
    entry.time = time;
    entry.event = event.index;
    if (wanted) keep(record, entry);
    // Wanted or not, so that every pass splits a round at the same place.
    if (record.was_compressed) decompressed_size_ += sizeof(Entry) + record.bytes.size();
  }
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
  // The record lasts until the next call. False if its file no longer has it.
  bool fetch(const Entry& entry, RawRecord& record) {
    const Stretch& stretch = stretches_[entry.stretch - first_stretch_];
    record.was_compressed = stretch.was_compressed;
    record.file = stretch.file;
    record.offset = stretch.offset_at(entry.start);
    record.buffer = stretch.buffer ? &stretch.buffer : nullptr;
    const Bytes bytes = stretch.buffer ? Bytes(stretch.bytes + entry.start, stretch.size - entry.start)
                                       : reread(stretch, record.offset);
    const size_t size =
        bytes.size() >= kRecordHeaderSize ? read_record_header(bytes, recording_.header().order, record) : 0;
    if (size < kRecordHeaderSize || size > bytes.size()) return false;
    record.bytes = bytes.first(size);
    return true;
  }

 private:
  // Records that lie end to end, both in their file and in memory.
  struct Stretch {
    SharedBuffer buffer;
    const uint8_t* bytes = nullptr;  // null if they were left in the file
    uint64_t offset = 0;
    uint32_t file = 0;
    bool was_compressed = false;
    size_t size = 0;
    size_t longest = 0;  // of its records

    uint64_t offset_at(size_t start) const { return was_compressed ? offset : offset + start; }
  };

  void keep(const RawRecord& record, Entry& entry);
  const uint8_t* copy(Bytes bytes);
  Bytes reread(const Stretch& stretch, uint64_t offset);
  void sort();
  void start_round();

  const Recording& recording_;
  std::vector<Entry> entries_;
  std::vector<size_t> run_ends_;  // where time falls in entries_
  size_t next_ = 0, ready_ = 0;
  uint64_t limit_ = 0;  // the newest time that the next mark lets out
  bool round_ended_ = false;
  std::deque<Stretch> stretches_;  // the last round's, then this one's
  uint32_t first_stretch_ = 0;     // its serial number
  size_t last_rounds_stretches_ = 0;
  uint64_t held_size_ = 0;  // these two are of this round
  uint64_t decompressed_size_ = 0;
  const Buffer* last_held_ = nullptr;
  std::shared_ptr<Buffer> copies_;
  size_t copied_ = 0;
  Buffer reread_;
};

}  // namespace ptscript::recording
