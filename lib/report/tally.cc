#include "report/tally.h"

#include <utility>

namespace ptscript::report {

Cost Tally::total() const {
  Cost sum;
  for (const Row& row : rows_) sum += row.self;
  return sum;
}

void Tally::on_enter(const Thread& thread, FunctionId function, Entry entry, uint64_t /*ordinal*/) {
  State& state = threads_[thread];
  if (function >= state.depths.size()) [[unlikely]]
    state.depths.resize(function + 1);
  const bool recursive = state.depths[function]++ != 0;
  const uint32_t manner = static_cast<uint32_t>(entry) << 1 | (recursive ? 1 : 0);
  const auto [number, is_new] = index_.find_or_add(DenseIndex::pair(state.function, function << 3 | manner));
  if (is_new) [[unlikely]]
    accounts_.push_back({state.function, function, entry, recursive});
  Account& account = accounts_[number];
  account.calls++;
  account.inclusive = account.inclusive - thread.now;
  state.accounts.push_back(number);
  state.function = function;
}

void Tally::on_leave(const Thread& thread, bool /*cut*/) {
  State& state = threads_[thread];
  Account& account = accounts_[state.accounts.back()];
  account.inclusive += thread.now;
  state.depths[state.function]--;
  state.function = account.caller;
  state.accounts.pop_back();
}

void Tally::on_finish() {
  DenseIndex edge_index;
  for (const Account& account : accounts_) {
    rows_.resize(std::max<size_t>(rows_.size(), account.callee + 1));
    Row& row = rows_[account.callee];
    row.ran = true;
    row.self += account.inclusive;
    if (!account.recursive) row.inclusive += account.inclusive;
    if (account.entry != Entry::kFound) row.calls += account.calls;
    if (account.caller == 0) continue;
    rows_[account.caller].self = rows_[account.caller].self - account.inclusive;
    if (account.entry != Entry::kCalled) continue;
    const auto [number, is_new] = edge_index.find_or_add(DenseIndex::pair(account.caller, account.callee));
    if (is_new) edges_.push_back({account.caller, account.callee});
    edges_[number].calls += account.calls;
    edges_[number].inclusive += account.inclusive;
  }
}

std::vector<std::vector<uint32_t>> CallTree::children() const {
  std::vector<std::vector<uint32_t>> lists(nodes_.size());
  for (uint32_t node = 1; node < nodes_.size(); node++) lists[nodes_[node].parent].push_back(node);
  return lists;
}

void CallTree::on_enter(const Thread& thread, FunctionId function, Entry entry, uint64_t /*ordinal*/) {
  State& state = threads_[thread];
  if (state.node != 0) nodes_[state.node].self += thread.now - state.last;
  const auto [number, is_new] = index_.find_or_add(DenseIndex::pair(state.node, function));
  if (is_new) nodes_.push_back({state.node, function});
  state = {number + 1, thread.now};
  nodes_[state.node].calls += entry != Entry::kFound ? 1 : 0;
}

void CallTree::on_leave(const Thread& thread, bool /*cut*/) {
  State& state = threads_[thread];
  nodes_[state.node].self += thread.now - state.last;
  state = {nodes_[state.node].parent, thread.now};
}

}  // namespace ptscript::report
