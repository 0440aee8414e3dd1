// A PSB is a pattern that no other packets can form, and it heads a group (PSB+) that restates all that a
// decoder must know. The walk starts at one. After an error it needs less: any packet with an address
// says where the processor is. What it cannot know then is which calls it missed, so it must not take
// their returns from its stack.
#include "trace/walker.h"

namespace ptscript::trace {
namespace {

using enum PacketKind;
namespace flag = code::flag;

// Whether a packet says something of where the flow is, or of whether it is traced.
bool is_flow(PacketKind kind) {
  return kind <= kFup || kind == kPsb || kind == kOvf || kind == kTraceStop || kind >= kBad;
}

PacketKind next_flow(Lookahead& ahead) {
  for (;;) {
    if (const PacketKind kind = ahead.next().kind; is_flow(kind)) return kind;
  }
}

// The FUP of a PSB+ that says where tracing stands. `ahead` is just past the PSB.
std::optional<Packet> find_psb_fup(Lookahead ahead) {
  std::optional<Packet> fup;
  for (Packet packet = ahead.next(); packet.kind != kPsbEnd; packet = ahead.next()) {
    const bool status =
        packet.tells_time() || packet.kind == kMnt || (packet.kind >= kModeExec && packet.kind <= kVmcs);
    if (status) continue;
    if (packet.kind != kFup || fup || packet.detail == 0) return std::nullopt;
    fup = packet;
  }
  // Erratum BDM70 and its kin: a PSB+ just before tracing begins may have a FUP that it should not.
  for (int i = 0; fup && i < 6; i++) {
    const PacketKind kind = ahead.next().kind;
    if (kind == kTipPge) return std::nullopt;
    if (is_flow(kind)) break;
  }
  return fup;
}

// Whether a FUP that `ahead` is just past is the source of a branch.
bool precedes_tip(Lookahead ahead) {
  for (;;) {
    const Packet packet = ahead.next();
    if (!packet.tells_time() && packet.kind != kPip && packet.kind != kModeExec && packet.kind != kVmcs)
      return packet.kind == kTip || packet.kind == kTipPgd;
  }
}

// Whether what follows shows that tracing is off here.
bool is_off(Lookahead ahead) {
  const PacketKind kind = next_flow(ahead);
  if (kind != kPsb) return kind == kTipPge;
  Packet packet = ahead.next();
  while (packet.kind != kPsbEnd && !is_flow(packet.kind)) packet = ahead.next();
  return packet.kind == kPsbEnd;
}

}  // namespace

WalkState Walker::cold_state(const Trace& trace, const Stream& stream, uint64_t position) {
  WalkState state{.mark = {.position = position, .segment = stream.segment_at(position)},
                  .psb_position = position};
  state.mark.parser = PacketParser(trace.options().recovery == Recovery::kSafe);
  const Segment& segment = stream.segments()[state.mark.segment];
  state.clock.restart(segment.reference);
  if (!trace.timed()) {
    state.time = trace.turn_of(stream, segment);
    state.tracker.advance(trace, stream, state.time);
  }
  // In the middle of a stream this is the likeliest.
  if (position != 0 && trace.switch_ip() != 0) state.tracker.on_switch_record_call();
  return state;
}

void Walker::on_psb() {
  s_.psb_position = reader_.position() - kPsbBytes.size();
  const std::optional<Packet> fup = config_.branches ? find_psb_fup(reader_.ahead()) : std::nullopt;
  if (fup && safe() && !s_.tracing) return resume_at_psb();
  if (fup) {
    if (safe()) s_.last_ip = {0, true};  // perf resets it only after it has walked to the FUP
    const uint64_t ip = s_.last_ip.take(*fup);
    if (ip != s_.ip) {
      if (!follow_to(ip)) return;
      s_.last_block = nullptr;
    }
  }
  uint64_t ip = 0;
  if (!read_psb_group(true, ip)) return;
  report_psb(origin_at(ip), false);
}

// A PSB+ says that tracing is on, and no packet has said where it began. So there is nowhere to walk from.
void Walker::resume_at_psb() {
  s_.sync = Sync::kNeedsIp;
  move_to(0);
  seek_ip({kPsb});
  if (s_.sync != Sync::kFollowing) return;
  s_.tracing = false;
  // The FUP that ends an overflow may still come.
  Lookahead ahead = reader_.ahead();
  s_.overflowed = s_.overflowed && next_flow(ahead) == kFup && !precedes_tip(ahead);
  if (!s_.overflowed) resume_at(s_.ip, 0);
}

void Walker::seek_psb() {
  if (!reader_.skip_to_psb()) {
    absorb(reader_.next());
    return;
  }
  reader_.next();
  s_.tracing = false;
  s_.sync = Sync::kFollowing;
  move_to(0);
  uint64_t ip = 0;
  if (!read_psb_group(false, ip)) return;
  report_psb(here(), false);
  if (options_.quick != 0 && ip != 0) report({}, here(), stale_flags(), Step::kInstruction);
}

// Reads up to PSBEND, and returns whether it got there. `ip` becomes the address in the FUP, if there is
// one. If the walk is not `in_sync`, it moves there.
bool Walker::read_psb_group(bool in_sync, uint64_t& ip) {
  s_.last_ip = {0, true};
  returns_.clear();
  for (;;) {
    const Packet packet = reader_.next();
    if (packet.kind == kPsbEnd) return true;
    if (packet.kind == kFup) {
      s_.tracing = true;
      if (packet.detail != 0) ip = s_.last_ip.take(packet);
      if (packet.detail != 0 && !in_sync) move_to(ip);
    } else if (packet.kind == kModeExec || packet.kind == kModeTsx || packet.kind == kPip) {
      note_mode(packet);
      adopt_mode(s_.next_mode);
    } else if (packet.kind == kPsb && !in_sync) {
      continue;
    } else {
      in_psb_ = true;
      const bool fits = packet.kind != kTraceStop && absorb(packet);
      in_psb_ = false;
      if (fits && !interrupts(packet)) continue;
      if (fits) return false;
      if (in_sync || packet.kind == kTnt || packet.kind == kTraceStop) s_.clock.lose_crystal();
      if (in_sync) {
        reader_.unread(packet);
      } else if (safe()) {
        fail(ErrorCode::kMismatch, Sync::kNeedsPsb);
      } else {
        fail(ErrorCode::kMismatch, packet.kind != kTnt ? s_.sync
                                   : s_.ip != 0        ? Sync::kFollowing
                                                       : Sync::kNeedsIp);
      }
      return false;
    }
  }
}

// A PSB+ has the time of its TSC packet, even if the clock is already past it.
void Walker::report_psb(Origin from, bool resumes, unsigned traits) {
  const uint64_t time = s_.clock.last_tsc() != 0 ? s_.clock.last_tsc() : s_.clock.now();
  Event event{.kinds = Event::kPsb, .psb_position = s_.psb_position};
  show_time(time);
  if (resumes && s_.ip < kernel_start_) estimate_time(time, event);
  s_.time_pending = true;
  move_to(s_.ip);  // the thread may be another now
  from = origin_at(from.ip);
  if (s_.last_block == nullptr) event.missing = missing_file(from);
  report(std::move(event), from, stale_flags(), traits | (resumes ? Step::kTarget : 0));
}

void Walker::seek_ip(const Packet& packet) {
  if (!config_.branches) {
    reader_.unread(packet);
    s_.sync = Sync::kFollowing;
    if (packet.kind >= kGap) absorb(packet);
    return;
  }
  if (packet.kind == kPsb) {
    s_.psb_position = reader_.position() - kPsbBytes.size();
    uint64_t ip = 0;
    if (!read_psb_group(false, ip)) return;
    if (s_.ip != 0) s_.sync = Sync::kFollowing;
    report_psb(nowhere(), s_.ip != 0);
    if (s_.sync == Sync::kNeedsFullIp) s_.last_ip = {};
  } else if (packet.carries_ip()) {
    const PacketKind claimant = reader_.previous();
    if (packet.kind == kTipPge) begin_tracing();
    if (packet.kind != kFup) s_.tracing = packet.kind != kTipPgd;
    const uint64_t ip = s_.last_ip.can_expand(packet) ? s_.last_ip.take(packet) : s_.ip;
    if (std::exchange(s_.overflowed, false) && packet.kind == kTipPgd) {
      s_.sync = Sync::kFollowing;
      return;
    }
    if (ip == 0) {
      // The periods of time begin afresh after it.
      if (packet.kind == kTipPgd && options_.period != 0) push(nowhere(), *block_, 0, flag::kTraceEnd, 0);
      return;
    }
    s_.sync = Sync::kFollowing;
    settle_time();
    transfer(nowhere(), ip,
             flag::kBranch | flag::kTraceBegin | (packet.kind == kTipPgd ? flag::kTraceEnd : 0), 0);
    // perf takes the TIP after a FUP for the next indirect branch's, and walks on through code that did
    // not run.
    const bool claimed = claimant >= kPtwrite || claimant == kModeExec;
    if (safe() && packet.kind == kFup) {
      s_.tracing = true;
      if (!claimed && precedes_tip(reader_.ahead())) return on_async({}, claimant == kModeTsx, 0);
    }
  } else if (packet.kind == kModeExec || packet.kind == kModeTsx || packet.kind == kPip) {
    note_mode(packet);
    return adopt_mode(s_.next_mode);
  } else {
    absorb(packet);
    return;
  }
  if (options_.quick != 0 && s_.sync == Sync::kFollowing)
    report({}, here(), stale_flags(), Step::kInstruction);
}

// Quick decoding walks no code: each address in a packet is a sample. Returns whether that is all there
// is to the packet.
bool Walker::hop(const Packet& packet) {
  if (packet.kind == kPsb) {
    s_.psb_position = reader_.position() - kPsbBytes.size();
    uint64_t ip = 0;
    if (!read_psb_group(true, ip)) return true;
    if (ip != 0) move_to(ip);
    report_psb(origin_at(ip), false, ip != 0 ? Step::kInstruction : 0);
    return true;
  }
  if (options_.quick > 1 && packet.kind < kGap) {
    reader_.skip_to_psb();
    return true;
  }
  if (packet.kind == kTipPgd) s_.tracing = false;
  if (packet.kind != kTip && packet.kind != kTipPgd) return packet.kind == kTnt;
  if (packet.detail == 0) return true;
  settle_time();
  const uint64_t ip = s_.last_ip.take(packet);
  if (packet.kind == kTipPgd) {
    transfer(nowhere(), ip, flag::kBranch | flag::kTraceBegin | flag::kTraceEnd, 0);
  } else {
    adopt_mode(s_.next_mode);
    move_to(ip);
    report({}, here(), 0, Step::kInstruction);
  }
  return true;
}

// The reader has moved on to another segment.
void Walker::on_gap() {
  const Segment& segment = reader_.segment();
  if (const uint64_t turn = trace_.turn_of(*stream_, segment); !trace_.timed() && turn != s_.time) {
    set_time(turn);
    on_alarm();
    push(nowhere(), *block_, s_.ip, 0, 0);
  }
  if (segment.joint == Joint::kStartsAnew) restart(Event::kRestart);
  if (segment.joint == Joint::kAfterLoss && safe()) restart(Event::kLoss);
}

void Walker::restart(uint16_t cause) {
  s_.sync = Sync::kNeedsPsb;
  s_.announced = {};
  s_.clock.restart(reader_.segment().reference);
  move_to(0);
  report({.kinds = cause}, nowhere(), 0);
}

void Walker::seek_window() {
  if (*s_.window == options_.windows.size()) {
    s_.sync = Sync::kEnded;
  } else if (const auto psb =
                 stream_->last_psb_before(options_.windows[*s_.window].first, reader_.position())) {
    reader_.open(*stream_,
                 {.position = *psb, .segment = stream_->segment_at(*psb), .parser = PacketParser(safe())});
    // perf seeks to the first window before it reads any time, so what came until now has no place in the
    // order.
    if (*s_.window == 0) {
      for (TimeMark& mark : std::span(batch_->times.data(), marks_)) mark.tsc = 0;
      set_time(0);
    }
    restart(Event::kRestart);
  }
}

// The processor dropped packets. A FUP follows if tracing is on, and otherwise a TIP.PGE will.
void Walker::on_overflow() {
  walked_at_clock_ = walked_;
  if (options_.period != 0) add_tick();
  s_.in_transaction = s_.tracing = false;
  adopt_mode(s_.next_mode);
  // Errata SKD010 and APL11: that packet may be missing, or a TIP.PGD may come first.
  Lookahead ahead = reader_.ahead();
  const PacketKind next = next_flow(ahead);
  const bool is_lost = safe() && options_.quick == 0 && (next == kTnt || next == kTip || next == kTipPgd);
  fail(ErrorCode::kOverflow, is_lost ? Sync::kNeedsIp : Sync::kFollowing);
  s_.overflowed = true;
}

// Tracing turns out to be on, without a TIP.PGE.
void Walker::resume_at(uint64_t ip, unsigned traits) {
  if (safe() && config_.branches && is_off(reader_.ahead())) return;  // errata APL12 and BDM70
  s_.tracing = true;
  settle_time();
  transfer(nowhere(), ip, flag::kBranch | flag::kTraceBegin, 0);
  if (options_.quick != 0) report({}, here(), 0, traits);
}

// The branch that ends `block` is not the kind that the trace tells of.
void Walker::fail_at(const code::Block& block) {
  const uint64_t after = s_.ip + block.size;
  if (block.last.exit == code::Exit::kIndirectCall) push_call(nullptr, after);
  if (block.last.exit == code::Exit::kReturn && !returns_.empty()) returns_.pop();
  s_.last_block = &block;
  direct_run_ = 0;
  move_to(after - block.last.size);
  fail(ErrorCode::kMismatch, Sync::kNeedsIp, Step::kMismatch);
}

// Reports an error at the current address.
void Walker::fail(ErrorCode error, Sync sync, unsigned traits) {
  Event event{.error = error};
  const Origin from = here();
  if (error == ErrorCode::kNoInstruction) event.missing = missing_file(from);
  if (trace_.timed())
    event.error_time = s_.clock.estimate(s_.clock.now(), walked_ - walked_at_clock_, config_);
  s_.sync = sync;
  if (sync != Sync::kFollowing || error == ErrorCode::kOverflow) {
    s_.announced = {};
    s_.overflowed = false;
    if (safe()) returns_.clear();
    if (safe() || sync == Sync::kNeedsFullIp || error == ErrorCode::kOverflow) move_to(0);
  }
  if (sync == Sync::kNeedsFullIp) s_.last_ip = {};
  push(from, *block_, s_.ip, 0, traits | Step::kError);
  // A missing file is reported only at first, and the time must not depend on which chunk met it first.
  if (trace_.timed() && event.missing == nullptr) set_time(event.error_time);
  s_.time_pending = true;
  if (s_.time >= alarm_) defer_alarm();
  attach(std::move(event));
  expect_tick();  // the search for a way back in reads time packets
}

}  // namespace ptscript::trace
