#include "trace/walker.h"

#include <algorithm>

namespace ptscript::trace {
namespace {

using code::Block;
using code::Exit;
namespace flag = code::flag;

// Enough for a stream that is all but idle.
constexpr size_t kSmallBatch = 1 << 13;
// Processors keep 64. This is room for perf's guesses, and a bound on memory.
constexpr size_t kMaxReturns = 1 << 12;
// More direct branches in a row than this is taken for an endless loop, as in perf.
constexpr uint32_t kMaxDirectRun = 100'001;
constexpr uint32_t kLongDirectRun = 256;

}  // namespace

void Walker::walk(const Stream& stream, WalkState& state, uint64_t until, Batch& batch) {
  stream_ = &stream;
  batch_ = &batch;
  s_ = std::move(state);
  reader_.open(stream, s_.mark);
  batch.events.clear();
  batch.contexts.clear();
  batch.times.assign(1, {0, s_.time});
  batch.ticks.clear();
  batch.readings.clear();
  use_storage(0);
  every_block_ = options_.grain != Grain::kBranches;
  walked_ = walked_at_step_ = walked_at_clock_ = straight_from_ = straight_to_ = direct_run_ = 0;
  alarm_ = 0;
  reach_ = {};
  watched_ = 1;

  for (Return& entry : s_.returns) entry.caller = nullptr;
  refresh_context(0);
  update_state_flags();
  mode_pending_ = s_.mode != s_.next_mode;
  move_to(s_.ip);
  push(nowhere(), *block_, s_.ip, 0, 0);
  alarm_deferred_ = false;
  if (s_.time != 0 && s_.time >= s_.tracker.valid_until()) defer_alarm();
  walked_at_step_ -= s_.unreported;
  walked_at_clock_ -= s_.since_clock;

  while (s_.sync != Sync::kEnded && reader_.position() < until && step_index() < full_batch_) {
    if (s_.sync == Sync::kNeedsPsb) {
      seek_psb();
    } else if (s_.sync != Sync::kFollowing) {
      seek_ip(reader_.next());
    } else if (options_.quick == 0) {
      follow_packets(until);
    } else if (const Packet packet = reader_.next(); !hop(packet)) {
      handle(packet);
    }
    if (trace_.switch_ip() != 0) watch_scheduler();
    if (std::exchange(must_seek_, false)) seek_window();
  }

  if (!safe()) rename_crossings();
  batch.steps = {steps_, out_};
  batch.has_cyc = s_.cycles.has_cyc();
  s_.mark = reader_.mark();
  s_.unreported = walked_ - walked_at_step_;
  s_.since_clock = trace_.timed() ? walked_ - walked_at_clock_ : 0;
  state = std::move(s_);
}

// Returns whenever the loop in walk() may have something to do.
void Walker::follow_packets(uint64_t until) {
  if (trace_.switch_ip() != 0 || !options_.windows.empty()) until = 0;
  const bool counts_cycles = options_.cycles;
  do {
    const Packet packet = reader_.next();
    if (packet.kind == PacketKind::kTnt) {
      follow_bits(packet.payload, packet.detail);
    } else if (packet.kind == PacketKind::kTip) {
      follow_to_indirect(packet);
    } else if (packet.kind == PacketKind::kCyc && !counts_cycles && reader_.previous() != PacketKind::kCyc) {
      if (s_.clock.on_cyc(packet)) on_time_told();
    } else {
      handle(packet);
    }
  } while (s_.sync == Sync::kFollowing && reader_.position() < until && step_index() < full_batch_);
}

[[gnu::always_inline]] inline void Walker::follow_bits(uint64_t bits, unsigned count) {
  while (count != 0) {
    const Block& block = *block_;
    const uint64_t after = s_.ip + block.size;
    const uint64_t from_ip = after - block.last.size;
    if (block.last.exit == Exit::kConditional) {
      walked_ += block.count;
      const bool taken = ((bits >> --count) & 1) != 0;
      if (s_.time_pending) settle_time(taken || options_.grain == Grain::kInstructions);
      if (taken) {
        go(block, true, after + block.last.displacement);
        close(block, from_ip, true);
      } else {
        go(block, false, after);
        close(block, from_ip, false);
      }
    } else if (block.last.exit == Exit::kReturn) {
      walked_ += block.count;
      if (((bits >> --count) & 1) == 0 || s_.returns.empty() || !config_.compresses_returns) [[unlikely]] {
        return fail_at(block);
      }
      if (s_.time_pending) settle_time();
      const Return& back = s_.returns.back();
      if (back.caller != nullptr && !alarm_deferred_) [[likely]] {
        reach_ = back.reach;
        go(*back.caller, false, back.ip);
      } else {
        move_to(back.ip);
      }
      s_.returns.pop_back();
      close(block, from_ip, true);
    } else if (block.last.exit == Exit::kIndirect || block.last.exit == Exit::kIndirectCall) {
      if (!take_deferred_tip(block)) return;
    } else {
      if (!pass(block)) return;
      if (block.last.exit == Exit::kPtwriteJump) on_emulated_ptwrite(bits, count);
    }
  }
}

// The processor may hold back a TIP until the TNT packet that it is filling is full.
bool Walker::take_deferred_tip(const Block& block) {
  walked_ += block.count;
  Packet packet = reader_.next();
  const auto between = [&] {
    return packet.kind >= PacketKind::kBad || (safe() && packet.kind != PacketKind::kOvf);
  };
  while (between() && absorb(packet)) {
    if (interrupts(packet)) return false;
    packet = reader_.next();
  }
  if (packet.kind != PacketKind::kTip || packet.detail == 0) {
    reader_.unread(packet);
    fail_at(block);
    return false;
  }
  take_indirect(block, s_.last_ip.take(packet), 0);
  return true;
}

// For TIP and TIP.PGD.
[[gnu::always_inline]] inline void Walker::follow_to_indirect(const Packet& packet) {
  const uint64_t target = s_.last_ip.take(packet);
  const bool ends = packet.kind == PacketKind::kTipPgd;
  for (;;) {
    const Block& block = *block_;
    const Exit exit = block.last.exit;
    if (ends && leave_filter(block, target)) return;
    if (exit == Exit::kReturn || exit == Exit::kIndirect || exit == Exit::kIndirectCall ||
        (exit == Exit::kInto && (ends || target >= trace_.machine().kernel_start()))) {
      walked_ += block.count;
      if (s_.time_pending) settle_time();
      return take_indirect(block, target, ends ? flag::kTraceEnd : 0);
    }
    if (exit == Exit::kConditional) [[unlikely]] {
      walked_ += block.count;
      return fail_at(block);
    }
    if (!pass(block)) return;
  }
}

void Walker::on_tip(const Packet& packet) { follow_to_indirect(packet); }

// For FUP. Returns whether it got there.
bool Walker::follow_to(uint64_t target) {
  while (s_.ip != target) {
    const Block& block = *block_;
    const Exit exit = block.last.exit;
    const bool indirect = exit == Exit::kReturn || exit == Exit::kIndirect || exit == Exit::kIndirectCall;
    if (indirect && config_.fup_has_next_ip && target == s_.ip + block.size) target = s_.ip + block.lead();
    if (target - s_.ip < block.size) {
      const auto listing = block.instructions();
      const auto found = std::ranges::find(listing, block.start.offset + (target - s_.ip),
                                           [](const code::Instruction& one) { return one.site.offset; });
      if (found != listing.end()) {
        walked_ += found - listing.begin();
        move_to(target);
        break;
      }
    }
    if (indirect || exit == Exit::kConditional) {
      walked_ += block.count;
      fail_at(block);
      return false;
    }
    if (!pass(block)) return false;
  }
  direct_run_ = 0;
  return true;
}

// Leaves a block whose way out needs no packet. Returns false after an error.
[[gnu::always_inline]] inline bool Walker::pass(const Block& block) {
  const uint64_t after = s_.ip + block.size;
  if (block.last.exit >= Exit::kNone) [[unlikely]]
    return fall_through(block);
  walked_ += block.count;
  if (block.last.exit == Exit::kCall) push_call(block, after);
  const uint32_t run = direct_run_ + 1;
  go(block, true, after + block.last.displacement);
  close(block, after - block.last.size, true);
  direct_run_ = run;
  return run < kLongDirectRun || check_for_loop();
}

bool Walker::fall_through(const Block& block) {
  if (block.last.exit == Exit::kUnreadable) {
    // perf's estimate of the time leaves out the instructions that led here without a branch.
    if (walked_ == straight_to_ && !every_block_) walked_at_clock_ += straight_to_ - straight_from_;
    straight_from_ = straight_to_ = direct_run_ = 0;
    fail(ErrorCode::kNoInstruction, Sync::kNeedsFullIp);
    return false;
  }
  if (walked_ != straight_to_) straight_from_ = walked_;
  straight_to_ = walked_ += block.count;
  const Origin from = here();
  go(block, false, s_.ip + block.size);
  if (every_block_) push(from, *block_, s_.ip, state_flags_, 0);
  return true;
}

[[gnu::always_inline]] inline void Walker::take_indirect(const Block& block, uint64_t target,
                                                         code::Flags ending) {
  const uint64_t after = s_.ip + block.size;
  const uint64_t from_ip = after - block.last.size;
  if (block.last.exit == Exit::kIndirectCall) push_call(block, after);
  if (block.last.exit == Exit::kReturn && !s_.returns.empty()) s_.returns.pop_back();
  const uint64_t kernel = trace_.machine().kernel_start();
  if (ending == 0 && target != 0 && (from_ip < kernel || target >= kernel) && !mode_pending_) [[likely]] {
    move_to(target);
    return close(block, from_ip, true);
  }
  s_.last_block = &block;
  direct_run_ = 0;
  if (target == 0) move_to(from_ip);
  transfer({&block.end, from_ip}, target, block.last.flags | (state_flags_ & flag::kInTx) | ending,
           Step::kClosing);
}

// With address filters, a direct branch out of the traced range ends the trace with a TIP.PGD. `named` is the
// packet's address, if it has one. perf goes by the filters alone, and so needs to recognize their files.
bool Walker::leave_filter(const Block& block, uint64_t named) {
  if (block.last.exit > Exit::kCall) return false;
  const uint64_t after = s_.ip + block.size;
  const bool falls_out = safe() && block.last.exit == Exit::kConditional && named == after;
  const uint64_t target = falls_out ? after : after + block.last.displacement;
  if (safe() && named != 0 ? target != named : config_.filters.empty() || is_traced(target)) return false;
  walked_ += block.count;
  if (block.last.exit == Exit::kCall) push_call(block, after);
  settle_time();
  s_.last_block = &block;
  direct_run_ = 0;
  Origin from{&block.end, after - block.last.size};
  unsigned traits = Step::kClosing;
  if (block.last.exit == Exit::kConditional && !safe()) {  // perf gives the target as the source too
    move_to(target);
    from = here();
    traits = 0;
  }
  transfer(from, target, block.last.flags | (state_flags_ & flag::kInTx) | flag::kTraceEnd, traits);
  return true;
}

bool Walker::is_traced(uint64_t ip) const {
  const bool in_kernel = ip >= trace_.machine().kernel_start();
  const machine::Region* region = batch_->contexts.back().thread.find(ip);
  if (!in_kernel && region == nullptr) return true;
  bool has_ranges = false;
  bool in_range = false;
  for (const AddressFilter& filter : config_.filters) {
    const bool hit =
        in_kernel ? filter.file.empty() && ip - filter.start < filter.size
                  : filter.file == region->image->path() && ip - region->bias - filter.start < filter.size;
    if (hit && filter.stops) return false;
    has_ranges |= !filter.stops;
    in_range |= hit;
  }
  return in_range || !has_ranges;
}

// Direct branches alone can form a loop, which no packet would ever end. Looking for one at each branch
// would slow them all, so a long run is searched after the fact, and cut back to where perf notices: it
// compares each target with a checkpoint that it moves on after 1, 2, 3... branches.
bool Walker::check_for_loop() {
  if (!std::has_single_bit(direct_run_) && direct_run_ <= kMaxDirectRun) return true;
  Step* step = out_;
  for (uint32_t left = direct_run_; left != 0;) left -= (--step)->is(Step::kBranch) ? 1 : 0;
  uint64_t checkpoint = 0;
  for (uint32_t number = 0, due = 1, interval = 1; step != out_; step++) {
    if (!step->is(Step::kBranch)) continue;
    if (step->to_ip == checkpoint || number == kMaxDirectRun) {
      walked_at_step_ = walked_ - step->instructions;
      for (const Step* later = step + 1; later != out_; later++) walked_at_clock_ += later->instructions;
      move_to(step->to_ip);
      out_ = step;
      direct_run_ = 0;
      fail(ErrorCode::kEndlessLoop, Sync::kNeedsIp, Step::kMismatch);
      return false;
    }
    if (number++ == due) {
      checkpoint = step->to_ip;
      due += interval++;
    }
  }
  return true;
}

// Follows a link between blocks.
[[gnu::always_inline]] inline void Walker::go(const Block& from, bool taken, uint64_t ip) {
  s_.ip = ip;
  block_ = from.successors[taken ? 1 : 0].load(std::memory_order_acquire);
  if (block_ == nullptr || !reach_.covers(ip, *block_)) [[unlikely]]
    link(from, taken);
}

void Walker::link(const Block& from, bool taken) {
  if (alarm_deferred_ && taken) on_alarm();
  const Reach old = reach_;
  move_to(s_.ip);
  if (alarm_deferred_) reach_ = {};
  if (reach_.size != 0 && old.covers(s_.ip, *block_)) {
    from.successors[taken ? 1 : 0].store(block_, std::memory_order_release);
  }
}

// Ends the step at the branch of `block`, which has been followed.
[[gnu::always_inline]] inline void Walker::close(const Block& block, uint64_t from_ip, bool taken) {
  s_.last_block = &block;
  direct_run_ = 0;
  if (!taken && !every_block_) return;
  if (out_ == out_end_) [[unlikely]]
    grow();
  *out_++ = {&block.end,
             &block_->start,
             from_ip,
             s_.ip,
             s_.time,
             static_cast<uint32_t>(walked_ - walked_at_step_),
             static_cast<code::Flags>(block.last.flags | state_flags_),
             static_cast<uint8_t>(Step::kClosing | (taken ? Step::kBranch : 0)),
             block.last.size};
  walked_at_step_ = walked_;
}

[[gnu::always_inline]] inline void Walker::push_call(const Block& caller, uint64_t return_address) {
  if (s_.returns.size() == kMaxReturns) [[unlikely]] {
    s_.returns.erase(s_.returns.begin(), s_.returns.begin() + kMaxReturns / 2);
  }
  __builtin_prefetch(caller.next());
  s_.returns.push_back({return_address, &caller, reach_});
}

void Walker::push(Origin from, const Block& to, uint64_t to_ip, code::Flags flags, unsigned traits) {
  if (!batch_->ticks.empty()) batch_->ticks.back().plain = 0;
  if (out_ == out_end_) grow();
  *out_++ = {from.site,
             &to.start,
             from.ip,
             to_ip,
             s_.time,
             static_cast<uint32_t>(walked_ - walked_at_step_),
             flags,
             static_cast<uint8_t>(traits),
             (traits & Step::kClosing) != 0 ? Block::ending_at(*from.site).last.size : uint8_t{0}};
  walked_at_step_ = walked_;
}

void Walker::grow() {
  const size_t count = step_index();
  Pages larger(sizeof(Step) * (count == 0 ? kSmallBatch : std::max(2 * count, full_batch_ / 2)));
  std::copy_n(steps_, count, reinterpret_cast<Step*>(larger.data()));
  batch_->storage = std::move(larger);
  use_storage(count);
}

void Walker::use_storage(size_t count) {
  steps_ = reinterpret_cast<Step*>(batch_->storage.data());
  out_ = steps_ + count;
  out_end_ = steps_ + batch_->storage.size() / sizeof(Step);
}

}  // namespace ptscript::trace
