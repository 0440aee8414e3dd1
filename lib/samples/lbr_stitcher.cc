#include "samples/lbr_stitcher.h"

namespace ptscript::samples {

std::span<const uint64_t> LbrStitcher::older_calls(int32_t tid, const recording::BranchStack& calls) {
  if (calls.hw_index >= ring_size_) return {};
  Previous& previous = threads_[tid];
  const size_t count = calls.size();
  const size_t previous_count = previous.words.size() / 3;
  // Where the register of this sample's oldest call comes in the previous sample.
  const uint64_t place = (previous.top + ring_size_ - calls.hw_index + count - 1) % ring_size_;
  bool same = count != 0 && place < previous_count;
  for (size_t word = 0; same && word < 3; word++)
    same = previous.words[3 * place + word] == calls.words[3 * (count - 1) + word];

  if (!same) previous.older.clear();
  for (size_t i = previous_count - 1; same && i > place; i--)
    previous.older.insert(previous.older.begin(), previous.words[3 * i]);
  previous.top = calls.hw_index;
  previous.words.clear();
  for (const uint64_t word : calls.words) previous.words.push_back(word);
  return previous.older;
}

}  // namespace ptscript::samples
