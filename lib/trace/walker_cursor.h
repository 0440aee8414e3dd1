// Follows the code from block to block. Nearly all of a decode's time is spent here.
//
// A loop that calls a function, however seldom, keeps its variables in memory. So the one walk is compiled at
// two paces. A sprint calls nothing: where it would have to, it stops before the block, and the careful pace
// finishes the packet. The steps are the same wherever it stops.
#pragma once

#include <algorithm>

#include "trace/walker.h"

namespace ptscript::trace {

inline constexpr Pace kCareful = {.sprints = false, .cyc = true, .hides = true, .blocks = true};

// What changes at every block. A store to a step might change any member of the walker, for all that the
// compiler knows, so these are copied to where it can keep them in registers. The walker's own are stale
// while a cursor lives, except within `aside`.
//
// The functions that return a bool give false after an error, or where a sprint stops.
template <Pace kPace>
class Walker::Cursor {
  using Block = code::Block;
  using Exit = code::Exit;

 public:
  explicit Cursor(Walker& walker) : w_(walker) { load(); }
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  [[gnu::always_inline]] ~Cursor() { save(); }

  [[gnu::always_inline]] bool serve(const Packet& packet) {
    if (packet.kind == PacketKind::kTnt) [[likely]] {
      // With CYC packets, one comes before nearly every TNT.
      const bool joins = kSprints && !kPace.cyc && packet.detail == 6;
      return follow_bits(joins ? w_.reader_.join(packet) : Outcomes(packet));
    }
    if (packet.kind == PacketKind::kTip) return follow_to_indirect(w_.s_.last_ip.take(packet), false);
    if (kPace.cyc && packet.kind == PacketKind::kCyc && !counts_cycles() &&
        w_.reader_.previous() != PacketKind::kCyc) {
      return on_cyc(packet);
    }
    return packet.kind == PacketKind::kPad || aside([&] {
             w_.expect_tick();
             w_.handle(packet);
           });
  }

  // Where a sprint has stopped within TNT packets, the outcomes that it has not followed.
  Outcomes rest() const { return outcomes_; }

  // For TIP, and for TIP.PGD, which `ends` the tracing.
  [[gnu::always_inline]] bool follow_to_indirect(uint64_t target, bool ends) {
    for (;;) {
      const Block& block = *block_;
      const Exit exit = block.last.exit;
      if (ends && aside([&] { return w_.leave_filter(block, target); })) return true;
      if (is_indirect(exit) || (!kSprints && exit == Exit::kInto && (ends || target >= w_.kernel_start_)))
        return take_indirect(block, target, ends ? code::flag::kTraceEnd : 0);
      if (exit == Exit::kConditional) [[unlikely]]
        return fail_at_end();
      if (!pass(block)) return false;
    }
  }

  // Leaves a block whose way out needs no packet.
  [[gnu::always_inline]] bool pass(const Block& block) {
    constexpr uint32_t kLongDirectRun = 256;
    const Exit exit = block.last.exit;
    if (exit >= (kSprints ? Exit::kPtwriteJump : Exit::kNone)) [[unlikely]]
      return aside([&] { return w_.fall_through(); });
    if (stops_unless(direct_run_ + 1 < kLongDirectRun) || !can_go(&block, true)) return false;
    const uint64_t after = ip_ + block.size;
    if (exit == Exit::kCall && !push_call(block, after)) return false;
    walked_ += block.count;
    direct_run_++;
    go(block, true, target_after(block, after));
    // check_for_loop needs all of a run but its first branch.
    close(block, after, true, direct_run_ == 1);
    return kSprints || direct_run_ < kLongDirectRun || aside([&] { return w_.check_for_loop(); });
  }

  // `settles` is false if the packet's time is not this branch's.
  [[gnu::always_inline]] bool take_indirect(const Block& block, uint64_t target, code::Flags ending,
                                            bool settles = true) {
    const uint64_t after = ip_ + block.size;
    const uint64_t from_ip = after - block.last.size;
    const uint64_t kernel = w_.kernel_start_;
    const bool plain =
        ending == 0 && target != 0 && (from_ip < kernel || target >= kernel) && !w_.mode_pending_;
    const Block* next = kSprints ? w_.finder_.known(target) : nullptr;
    if (stops_unless(plain) || stops_unless(next != nullptr) || stops_unless(has_room())) return false;
    if (settles && !settle_time(true)) return false;
    if (block.last.exit == Exit::kIndirectCall && !push_call(block, after)) return false;
    if (block.last.exit == Exit::kReturn && !w_.returns_.empty()) w_.returns_.pop();
    if (settles) count(block);
    if (kSprints || plain) {
      ip_ = target;
      block_ = kSprints ? next : w_.find(target);
      close(block, after, true);
      return true;
    }
    return aside([&] {
      w_.s_.last_block = &block;
      if (target == 0) w_.move_to(from_ip);
      w_.transfer({&block.end(), from_ip}, target,
                  block.last.flags | (w_.state_flags_ & code::flag::kInTx) | ending, Step::kClosing);
    });
  }

  // Follows a link between blocks. A sprint must have asked can_go.
  [[gnu::always_inline]] void go(const Block& from, bool taken, uint64_t ip) {
    ip_ = ip;
    block_ = kSprints ? next_ : from.successors[taken ? 1 : 0].load(std::memory_order_acquire);
    if (!kSprints && (block_ == nullptr || !w_.trusts_links_)) {
      const Block* found = nullptr;
      aside([&] { found = w_.link(from, taken, ip); });
      block_ = found;
    }
  }

 private:
  static constexpr size_t kPrefetchDistance = 6 << 10;  // in bytes
  static constexpr bool kSprints = kPace.sprints;

  static bool is_indirect(Exit exit) { return exit >= Exit::kReturn && exit <= Exit::kIndirect; }
  // A sprint follows links, which stay within a mapping, so its addresses do not wrap.
  [[gnu::always_inline]] static uint64_t target_after(const Block& block, uint64_t after) {
    return kSprints ? after + block.last.displacement : target_of(block, after);
  }
  [[gnu::always_inline]] static bool stops_unless(bool all_is_well) {
    return kSprints && __builtin_expect_with_probability(!all_is_well, 0, 0.9999) != 0;
  }

  [[gnu::always_inline]] void load() {
    block_ = w_.block_;
    ip_ = w_.s_.ip;
    walked_ = w_.walked_;
    out_ = w_.out_;
    direct_run_ = walked_ == w_.walked_at_direct_ ? w_.direct_run_ : 0;
  }
  [[gnu::always_inline]] void save() const {
    w_.block_ = block_;
    w_.s_.ip = ip_;
    w_.walked_at_direct_ = w_.walked_ = walked_;
    w_.out_ = out_;
    w_.direct_run_ = direct_run_;
  }

  // Calls a function of the walker's, which a sprint cannot.
  template <class Work>
  [[gnu::always_inline]] bool aside([[maybe_unused]] Work work) {
    bool result = !kSprints;
    if constexpr (!kSprints) {
      save();
      if constexpr (std::is_void_v<decltype(work())>) {
        work();
      } else {
        result = work();
      }
      load();
    }
    return result;
  }

  // With CYC packets, a walk that counts them does not sprint.
  [[gnu::always_inline]] bool counts_cycles() const { return !(kSprints && kPace.cyc) && w_.options_.cycles; }
  [[gnu::always_inline]] bool has_room() const { return out_ < w_.sprint_end_; }
  [[gnu::always_inline]] bool can_go(const Block* from, bool taken, bool closes = true) {
    if constexpr (kSprints) next_ = from->successors[taken ? 1 : 0].load(std::memory_order_acquire);
    return !stops_unless(next_ != nullptr) && !stops_unless(!closes || has_room());
  }

  [[gnu::always_inline]] bool follow_bits(Outcomes outcomes) {
    outcomes_ = outcomes;
    // A sprint takes only one time from a packet, so it need not ask at each branch.
    if (kSprints && w_.s_.time_pending) {
      while (block_->last.exit == Exit::kJump || block_->last.exit == Exit::kCall) {
        if (!pass(*block_)) return false;
      }
      const bool uses_bit = block_->last.exit == Exit::kConditional || may_return(*block_, outcomes_.front());
      if (stops_unless(uses_bit) || !settle_time(true)) return false;
    }
    while (!outcomes_.empty()) {
      const Block& block = *block_;
      const Exit exit = block.last.exit;
      if (exit == Exit::kConditional) [[likely]] {
        if (!(outcomes_.front() ? take_conditional(block, true) : take_conditional(block, false)))
          return false;
        outcomes_.pop();
      } else if (exit == Exit::kReturn) {
        if (!take_return(block, outcomes_.front())) return false;
        outcomes_.pop();
      } else if (is_indirect(exit)) {
        if (!aside([&] { return w_.take_deferred_tip(); })) return false;
      } else if (!pass(block)) {
        return false;
      } else if (!kSprints && exit == Exit::kPtwriteJump) {
        aside([&] { w_.on_emulated_ptwrite(outcomes_.bits(), outcomes_.count()); });
      }
    }
    return true;
  }

  [[gnu::always_inline]] bool take_conditional(const Block& block, bool taken) {
    if (!can_go(&block, taken, taken || kPace.blocks)) return false;
    if constexpr (!kSprints) settle_time(taken || w_.options_.grain == Grain::kInstructions);
    const uint64_t after = ip_ + block.size;
    count(block);
    go(block, taken, taken ? target_after(block, after) : after);
    close(block, after, taken);
    return true;
  }

  [[gnu::always_inline]] bool may_return(const Block& block, bool taken) const {
    return block.last.exit == Exit::kReturn && taken && w_.compresses_returns_ &&
           (kSprints ? w_.returns_.top().caller != nullptr : !w_.returns_.empty());
  }

  // For a compressed one.
  [[gnu::always_inline]] bool take_return(const Block& block, bool taken) {
    ReturnStack& returns = w_.returns_;
    if (!may_return(block, taken)) [[unlikely]]
      return fail_at_end();
    if (!can_go(returns.top().caller, false)) return false;
    if constexpr (!kSprints) settle_time(true);
    const uint64_t after = ip_ + block.size;
    count(block);
    const auto [ip, caller] = returns.top();
    returns.pop();
    if (kSprints || (caller != nullptr && !w_.alarm_deferred_)) {
      if constexpr (!kSprints) w_.trusts_links_ = true;
      go(*caller, false, ip);
    } else {
      block_ = w_.find(ip_ = ip);
    }
    close(block, after, true);
    return true;
  }

  [[gnu::always_inline]] bool on_cyc(const Packet& packet) {
    Clock& clock = w_.s_.clock;
    const bool tells = clock.counts_cycles();
    const uint64_t now = tells ? clock.after(packet) : clock.now();
    // CYC packets tell the time every few blocks. Of those that are far from a sample only the last matters.
    const uint64_t elapsed = now - w_.told_period_;
    const bool ticks = tells && kPace.blocks && w_.options_.period != 0;
    const bool quiet = walked_ < w_.blocks_from_ && elapsed < w_.quiet_ticks_;
    if (stops_unless(!ticks || quiet)) return false;
    clock.pass(packet, now);
    if (tells) w_.note_time_told(walked_);
    if (!ticks) return true;
    if (quiet) {
      w_.blocks_from_ = std::min(w_.blocks_from_, walked_ + w_.quiet_ticks_ - elapsed);
      w_.late_tick_ = {now, walked_, static_cast<size_t>(out_ - w_.steps_), w_.walked_at_step_};
      return true;
    }
    return aside([&] {
      w_.single_out_blocks();
      w_.add_tick();
    });
  }

  [[gnu::always_inline]] bool settle_time(bool seen) {
    if (!w_.s_.time_pending) return true;
    if constexpr (kSprints) {
      const uint64_t time = w_.s_.clock.now() & w_.time_mask_;
      if (stops_unless(std::max(time, w_.s_.time) < w_.alarm_) || stops_unless(!counts_cycles()) ||
          stops_unless(w_.marks_ != w_.marks_end_)) {
        return false;
      }
      w_.s_.time_pending = false;
      if (time > w_.s_.time) w_.mark_time(time, out_);
      return true;
    }
    return aside([&] { w_.settle_time(seen); });
  }

  [[gnu::always_inline]] bool push_call(const Block& caller, uint64_t return_address) {
    if constexpr (kSprints) {
      if (stops_unless(!w_.returns_.full())) return false;
      w_.returns_.push({return_address, &caller});
    } else {
      w_.push_call(&caller, return_address);
    }
    return true;
  }

  // For a block that ends in a branch with a packet.
  [[gnu::always_inline]] void count(const Block& block) {
    walked_ += block.count;
    direct_run_ = 0;
  }

  [[gnu::always_inline]] bool fail_at_end() {
    aside([&] {
      w_.walked_ += w_.block_->count;
      w_.fail_at(*w_.block_);
    });
    return false;
  }

  // Ends the step at the branch of `block`, which has been followed, unless the grain does without it.
  [[gnu::always_inline]] void close(const Block& block, uint64_t after, bool taken, bool may_hide = true) {
    WalkState& state = w_.s_;
    state.last_block = &block;
    if (taken) w_.mark_is_open_ = false;
    if ((!taken || (kPace.hides && may_hide && !block.shown && block_->home == state.home)) &&
        (!kPace.blocks || walked_ < w_.blocks_from_)) [[likely]]
      return;
    if (!taken) w_.pass_mark(w_.marks_blocks_);
    if (kPace.hides && taken) state.home = block_->home | w_.jump_mask_;
    if (!kSprints && out_ == w_.out_end_) aside([&] { w_.grow(); });
    // Another core may have read this memory last, and be far away.
    __builtin_prefetch(reinterpret_cast<const char*>(out_) + kPrefetchDistance, 1);
    *out_++ = {&block.end(),
               &block_->start(),
               after - block.last.size,
               ip_,
               state.time,
               static_cast<uint32_t>(walked_ - std::exchange(w_.walked_at_step_, walked_)),
               static_cast<code::Flags>(block.last.flags | w_.state_flags_),
               static_cast<uint8_t>(Step::kClosing | (taken ? Step::kBranch : 0)),
               block.last.size};
    // The instructions after a step are of its thread, and those after this one may be of the next.
    if (!kSprints && ip_ == w_.trace_.switch_ip() && ip_ != 0 && w_.options_.shows_blocks())
      aside([&] { w_.write(w_.here(), *w_.block_, w_.s_.ip, w_.state_flags_, 0); });
  }

  Walker& w_;
  const Block* block_ = nullptr;
  const Block* next_ = nullptr;  // that can_go found
  uint64_t ip_ = 0;
  uint64_t walked_ = 0;
  Step* out_ = nullptr;
  Outcomes outcomes_{0, 0};
  uint32_t direct_run_ = 0;
};

}  // namespace ptscript::trace
