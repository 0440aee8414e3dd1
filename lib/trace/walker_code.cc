// Gives packets to the cursor, and does for it what is too rare for its loop.
#include <algorithm>

#include "trace/walker_cursor.h"

namespace ptscript::trace {

using code::Block;
using code::Exit;

namespace {

constexpr unsigned kWithCyc = 1, kHides = 2, kBlocks = 4;

constexpr Pace pace_of(unsigned bits) {
  return {.sprints = true,
          .cyc = (bits & kWithCyc) != 0,
          .hides = (bits & kHides) != 0,
          .blocks = (bits & kBlocks) != 0};
}

}  // namespace

// Returns what is left of a TNT within which it stopped, or else a PAD.
template <Pace kPace>
Packet Walker::sprint(uint64_t until) {
  reader_.look_until(until);
  Cursor<kPace> cursor(*this);
  for (Packet packet; reader_.next_common(packet);) {
    if (cursor.serve(packet)) [[likely]]
      continue;
    if (!cursor.rest().empty()) return reader_.unjoin(cursor.rest());
    reader_.unread_common();
    break;
  }
  return {};
}

// Returns whenever the loop in walk() may have something to do.
void Walker::follow_packets(uint64_t until) {
  static constexpr std::array kSprints = {&Walker::sprint<pace_of(0)>, &Walker::sprint<pace_of(1)>,
                                          &Walker::sprint<pace_of(2)>, &Walker::sprint<pace_of(3)>,
                                          &Walker::sprint<pace_of(4)>, &Walker::sprint<pace_of(5)>,
                                          &Walker::sprint<pace_of(6)>, &Walker::sprint<pace_of(7)>};
  const auto sprint =
      kSprints[(config_.has_cyc ? kWithCyc : 0) | (options_.grain < Grain::kBranches ? kHides : 0) |
               (options_.shows_blocks() ? kBlocks : 0)];
  const bool watches = trace_.switch_ip() != 0;
  // To count cycles it would stop at every CYC.
  const bool may_sprint = !(options_.cycles && config_.has_cyc) && !(watches && s_.tracker.awaits_tracing());
  do {
    Packet packet;
    if (may_sprint && trusts_links_) {
      packet = (this->*sprint)(until);
      watched_ = step_index();  // it stops short of a landmark
    }
    if (packet.kind == PacketKind::kPad) {
      if (reader_.position() >= until) return;
      packet = reader_.next();
    }
    Cursor<kCareful>(*this).serve(packet);
  } while (s_.sync == Sync::kFollowing && reader_.position() < until && !is_full() && trusts_links_ &&
           !watches && !must_seek_);
}

void Walker::on_tip(const Packet& packet) {
  Cursor<kCareful>(*this).follow_to_indirect(s_.last_ip.take(packet), packet.kind == PacketKind::kTipPgd);
}

// The processor may hold back a TIP until the TNT packet that it is filling is full.
bool Walker::take_deferred_tip() {
  expect_tick();
  walked_ += block_->count;
  Packet packet = reader_.next();
  // After each bad byte perf keeps its bits, and walks the branch again. The limit bounds the batch.
  for (int left = 64; packet.kind == PacketKind::kBad && !safe() && left != 0; left--) {
    if (block_->last.exit == Exit::kIndirectCall) push_call(nullptr, s_.ip + block_->size);
    move_to(s_.ip + block_->lead());
    absorb(packet);
    walked_++;
    packet = reader_.next();
  }
  const Block& block = *block_;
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
  if (alarm_deferred_) on_alarm();
  Cursor<kCareful>(*this).take_indirect(block, s_.last_ip.take(packet), 0, false);
  return true;
}

// For FUP. Returns whether it got there.
bool Walker::follow_to(uint64_t target) {
  while (s_.ip != target) {
    const Block& block = *block_;
    const Exit exit = block.last.exit;
    const bool indirect = exit == Exit::kReturn || exit == Exit::kIndirect || exit == Exit::kIndirectCall;
    if (indirect && config_.fup_has_next_ip && target == s_.ip + block.size) target = s_.ip + block.lead();
    if (target - s_.ip < block.size) {
      const auto listing = block.instructions();
      const auto found = std::ranges::find(listing, block.start().offset + (target - s_.ip),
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
    if (!Cursor<kCareful>(*this).pass(block)) return false;
  }
  direct_run_ = 0;
  return true;
}

bool Walker::fall_through() {
  const Block& block = *block_;
  if (block.last.exit == Exit::kUnreadable) {
    // perf's estimate of the time leaves out the instructions that led here without a branch.
    if (walked_ == straight_to_ && !options_.shows_blocks())
      walked_at_clock_ += straight_to_ - straight_from_;
    straight_from_ = straight_to_ = direct_run_ = 0;
    fail(ErrorCode::kNoInstruction, Sync::kNeedsFullIp);
    return false;
  }
  if (walked_ != straight_to_) straight_from_ = walked_;
  if (walked_ == walked_at_direct_) walked_at_direct_ += block.count;
  straight_to_ = walked_ += block.count;
  const Origin from = here();
  Cursor<kCareful>(*this).go(block, false, s_.ip + block.size);
  if (walked_ >= blocks_from_) write(from, *block_, s_.ip, state_flags_, 0);
  return true;
}

const Block* Walker::link(const Block& from, bool taken, uint64_t ip) {
  if (alarm_deferred_ && taken) on_alarm();
  const Block* block = trusts_links_ && !finder_.is_landmark(ip) ? finder_.link(from, taken) : nullptr;
  return block != nullptr ? block : find(ip);
}

}  // namespace ptscript::trace
