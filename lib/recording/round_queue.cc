#include "recording/round_queue.h"

#include <algorithm>
#include <utility>

#include "recording/limits.h"

namespace ptscript::recording {
namespace {

constexpr size_t kBlockSize = 256 << 10;  // larger than any record

// A file may be one long round. Past this, its records are read again when their turn comes.
constexpr size_t kMostCopied = 64 << 20;

}  // namespace

const uint8_t* RoundQueue::Arena::copy(Bytes bytes) {
  if (used_ + bytes.size() > kBlockSize) {
    block_++;
    used_ = 0;
  }
  if (block_ == blocks_.size()) blocks_.emplace_back(kBlockSize);
  uint8_t* const start = &blocks_[block_][used_];
  std::memcpy(start, bytes.data(), bytes.size());
  used_ += bytes.size();
  return start;
}

size_t RoundQueue::Arena::size() const { return block_ * kBlockSize + used_; }

void RoundQueue::push(uint64_t time, const RawRecord& record, const Event& event, bool wanted) {
  const bool copies = wanted && (record.was_compressed || this_round_.size() < kMostCopied);
  entries_.push_back({time, copies ? this_round_.copy(record.bytes) : nullptr, record.offset, record.file,
                      static_cast<uint32_t>(event.index),
                      static_cast<uint16_t>(wanted ? record.bytes.size() : 0), record.was_compressed});
  // Wanted or not, so that every pass splits a round at the same place.
  if (record.was_compressed) decompressed_size_ += sizeof(Entry) + record.bytes.size();
}

bool RoundQueue::is_full() const { return decompressed_size_ >= kMaxDecompressedRound; }

void RoundQueue::end_round() {
  if (entries_.empty()) return;
  const auto is_older = [](const Entry& a, const Entry& b) { return a.time < b.time; };
  if (!std::is_sorted(entries_.begin(), entries_.end(), is_older)) {
    std::stable_sort(entries_.begin(), entries_.end(), is_older);
  }
  ready_ = std::upper_bound(entries_.begin(), entries_.end(), Entry{limit_}, is_older) - entries_.begin();
  limit_ = entries_.back().time;
  round_ended_ = true;
}

void RoundQueue::end_last_round() {
  limit_ = kNoTime;
  end_round();
}

void RoundQueue::start_round() {
  entries_.erase(entries_.begin(), entries_.begin() + static_cast<ptrdiff_t>(ready_));
  next_ = ready_ = 0;
  round_ended_ = false;
  std::swap(this_round_, last_round_);
  this_round_.clear();
  decompressed_size_ = 0;
}

}  // namespace ptscript::recording
