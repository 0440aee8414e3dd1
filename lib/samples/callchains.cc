#include "samples/callchains.h"

#include <elf.h>

#include <algorithm>

#include "base/messages.h"
#include "samples/recorded.h"

namespace ptscript::samples {
namespace {

namespace marker = recording::context;
namespace field = recording::sample_type;
using recording::CpuMode;

// perf drops a frame whose file it cannot open, and all frames after it.
bool perf_can_open(const Frame& frame) { return frame.region == nullptr || frame.region->image->has_code(); }

}  // namespace

std::span<const Frame> Callchains::of(const Sample& sample) {
  const machine::ThreadView& thread = sample.context->thread;
  const auto* body = sample.record != nullptr ? sample.record->as<recording::Sample>() : nullptr;
  const auto rest = sample.past != nullptr ? sample.past->callchain : std::span<const uint64_t>();
  frames_.clear();
  addresses_.clear();
  if (body != nullptr) {
    for (const uint64_t address : body->callchain) addresses_.push_back(address);
  }
  if (body == nullptr || !add_last_calls(sample, *body, rest)) {
    if (body != nullptr && body->deferred_cookie() && !rest.empty()) addresses_.pop_back();
    addresses_.insert(addresses_.end(), rest.begin(), rest.end());
    add_addresses(max_stack_, thread);
  }
  if (body == nullptr || body->user_registers.abi == 0) return frames_;
  if (!body->user_stack.empty()) {
    add_unwound(*body, thread);
  } else if (!sample.source->attr.samples(field::kStackUser | field::kBranchStack)) {
    add_leaf_caller(*body, thread);
  }
  return frames_;
}

std::span<const Frame> Callchains::of(const recording::Words& addresses, const machine::ThreadView& thread) {
  frames_.clear();
  addresses_.clear();
  for (const uint64_t address : addresses) addresses_.push_back(address);
  add_addresses(max_stack_, thread);
  return frames_;
}

void Callchains::add_addresses(size_t count, const machine::ThreadView& thread) {
  CpuMode mode = CpuMode::kUser;
  for (const uint64_t address : addresses_) {
    if (frames_.size() == count) return;
    if (address < marker::kLowest) {
      frames_.push_back({address, region_of(thread, address, mode)});
    } else if (address == marker::kUser || address == marker::kUserDeferred) {
      mode = CpuMode::kUser;
    } else if (address == marker::kKernel || address == marker::kHypervisor) {
      mode = address == marker::kKernel ? CpuMode::kKernel : CpuMode::kHypervisor;
    } else {
      return frames_.clear();  // a guest's, or damaged
    }
  }
}

// With --call-graph lbr the branch stack holds the calls that have not returned, in place of the user's part.
bool Callchains::add_last_calls(const Sample& sample, const recording::Sample& body,
                                std::span<const uint64_t> older) {
  if (!sample.source->has_last_calls()) return false;
  const auto user = std::ranges::find(addresses_, marker::kUser);
  if (user == addresses_.end() || static_cast<size_t>(user - addresses_.begin()) >= max_stack_) return false;
  // perf takes the sample's address for the first of the user's, even if that is in the kernel.
  const bool in_kernel = sample.record->cpu_mode() == CpuMode::kKernel;
  const bool own = in_kernel && user + 1 != addresses_.end() && !session_.keeps_perfs_faults();
  addresses_.erase(user + (own ? 2 : 1), addresses_.end());
  const recording::BranchStack& calls = body.branch_stack;
  if (!own) addresses_.push_back(sample.ip != 0 || calls.size() == 0 ? sample.ip : calls[0].to);
  for (size_t i = 0; i < calls.size(); i++) addresses_.push_back(calls[i].from);
  addresses_.insert(addresses_.end(), older.begin(), older.end());
  add_addresses(kNoLimit, sample.context->thread);
  return true;
}

// On AArch64 a function that has not saved its link register has no frame record, so that frame pointers skip
// its caller. perf records the register, and only the call frame information tells whether it counts.
void Callchains::add_leaf_caller(const recording::Sample& body, const machine::ThreadView& thread) {
  const unwind::Abi* abi = unwind::Abi::of(session_.recording().features(), body.user_registers);
  if (abi == nullptr || abi->machine != EM_AARCH64) return;
  const auto user = std::ranges::find(addresses_, marker::kUser);
  const size_t leaf = std::count_if(addresses_.begin(), user, [](uint64_t a) { return a < marker::kLowest; });
  if (leaf + 1 >= frames_.size()) return;
  unwind::Registers registers = abi->registers_of(body.user_registers);
  registers.set(abi->pc, frames_[leaf].address);
  std::vector<Frame> found;
  unwinder_.unwind(*abi, registers, {}, thread, 2, found);
  if (found.size() == 2 && std::ranges::all_of(found, perf_can_open))
    frames_.insert(frames_.begin() + static_cast<ptrdiff_t>(leaf + 1), found[1]);
}

void Callchains::add_unwound(const recording::Sample& body, const machine::ThreadView& thread) {
  const recording::Features& features = session_.recording().features();
  const unwind::Abi* abi = unwind::Abi::of(features, body.user_registers);
  if (abi == nullptr) return note("stacks of {} cannot be unwound", printable(features.arch));
  const auto first = static_cast<ptrdiff_t>(frames_.size());
  unwinder_.unwind(*abi, abi->registers_of(body.user_registers), body.user_stack, thread, max_stack_,
                   frames_);
  if (!session_.keeps_perfs_faults() || frames_.begin() + first == frames_.end()) return;
  const auto unwound = frames_.begin() + first;
  frames_.erase(
      unwound->region == nullptr ? unwound : std::find_if_not(unwound, frames_.end(), perf_can_open),
      frames_.end());
}

}  // namespace ptscript::samples
