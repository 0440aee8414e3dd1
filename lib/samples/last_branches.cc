#include "samples/last_branches.h"

namespace ptscript::samples {

using Entry = recording::BranchStack::Entry;

std::vector<Entry> last_branches_of(const Sample& sample) {
  std::vector<Entry> entries;
  if (sample.record != nullptr) {
    const recording::BranchStack& stack = sample.record->as<recording::Sample>()->branch_stack;
    for (size_t i = 0; i < stack.size(); i++) entries.push_back(stack[i]);
  }
  if (sample.past == nullptr) return entries;
  entries.reserve(sample.past->last_branches.size());
  for (const LastBranch& branch : sample.past->last_branches) {
    entries.push_back({.from = branch.from,
                       .to = branch.to,
                       .in_transaction = (branch.flags & code::flag::kInTx) != 0,
                       .abort = (branch.flags & code::flag::kTxAbort) != 0});
  }
  return entries;
}

uint64_t flags_word_of(const Entry& entry) {
  const auto at = [](uint64_t value, unsigned first) { return value << first; };
  return at(entry.mispredicted, 0) | at(entry.predicted, 1) | at(entry.in_transaction, 2) |
         at(entry.abort, 3) | at(entry.cycles, 4) | at(entry.type, 20) | at(entry.speculation, 24) |
         at(entry.new_type, 26) | at(entry.privilege, 30) | at(entry.reserved, 33);
}

}  // namespace ptscript::samples
