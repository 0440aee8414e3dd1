// The rarer packets. Several of them mean "this happened at the address in the next FUP", and the walk
// goes there before it reports them. A FUP that nothing has claimed is the source of an asynchronous
// branch, and the TIP after it is the target.
#include "trace/walker.h"

namespace ptscript::trace {
namespace {

using enum PacketKind;
namespace flag = code::flag;

constexpr uint8_t kInTransaction = 1;
constexpr uint8_t kTransactionAbort = 2;
// The SDM has 64 types of EVD and 32 ids of BIP, for each of a few types of block.
constexpr size_t kMaxAnnouncedData = 1024;

void keep(std::vector<Packet>& packets, const Packet& packet) {
  if (packets.size() < kMaxAnnouncedData) packets.push_back(packet);
}

bool fup_comes_first(Lookahead ahead) {
  Packet packet = ahead.next();
  while (!packet.carries_ip() && packet.kind != kTnt && packet.kind != kCfe && packet.kind != kEnd)
    packet = ahead.next();
  return packet.kind == kFup;
}

}  // namespace

void Walker::handle(const Packet& packet) {
  Event& announced = s_.announced.event;
  const auto report_now = [&](Event event) {
    settle_time();
    report(std::move(event), here(), stale_flags());
  };
  switch (packet.kind) {
    case kTip:
    case kTipPgd:
      return on_tip(packet);
    case kTipPge:
      s_.overflowed = false;
      begin_tracing();
      if (packet.detail == 0) return;
      settle_time();
      transfer(nowhere(), s_.last_ip.take(packet), flag::kBranch | flag::kTraceBegin, 0);
      if (options_.quick != 0) report({}, here(), stale_flags(), Step::kInstruction);
      return;
    case kFup:
      return on_fup(packet, false);
    case kPsb:
      return on_psb();
    case kCbr:
      absorb(packet);
      if (s_.clock.ratio() != s_.reported_ratio.value_or(0)) report_now({});
      return;
    case kModeExec:
      note_mode(packet);
      bind_fup(Event::kInterruptFlag);
      return;
    case kModeTsx:
      s_.announced.transaction = packet.payload & (kInTransaction | kTransactionAbort);
      if (s_.tracing && bind_fup(Event::kTransaction)) return;
      s_.announced.transaction = 0;
      return note_mode(packet);
    case kPtwrite:
      if (packet.detail != kFupFollows)
        return report_now({.kinds = Event::kPtwrite, .ptwrite = packet.payload});
      announced.ptwrite = packet.payload;
      break;
    case kMwait:
      announced.kinds |= Event::kMwait;
      announced.mwait = packet.payload;
      return;
    case kPwre:
      if ((announced.kinds & Event::kMwait) == 0) {
        return report_now({.kinds = Event::kPowerEntry, .power_entry = packet.payload});
      }
      announced.kinds |= Event::kPowerEntry;
      announced.power_entry = packet.payload;
      return;
    case kExstop:
      if (packet.detail != kFupFollows) return report_now({.kinds = Event::kExecutionStop});
      break;
    case kPwrx:
      return report_now({.kinds = Event::kPowerExit, .power_exit = packet.payload});
    case kBbp:
    case kBip:
      return keep(s_.announced.sample_items, packet);
    case kBep:
      if (packet.detail == kFupFollows) break;
      return report_now({.kinds = Event::kPebs, .data = std::exchange(s_.announced.sample_items, {})});
    case kEvd:
      return keep(s_.announced.event_data, packet);
    case kCfe:
      // An event that is an instruction, such as a VM entry, may do without a FUP. perf gives it a later one.
      if (packet.detail != kFupFollows && s_.tracing && safe() && !fup_comes_first(reader_.ahead())) {
        return report_now({.kinds = Event::kControlFlow,
                           .control_flow = static_cast<uint16_t>(packet.payload),
                           .data = std::exchange(s_.announced.event_data, {})});
      }
      announced.control_flow = packet.payload;
      if (packet.detail == kFupFollows) break;
      announced.kinds |= Event::kControlFlow;
      if (!s_.tracing) report_announced(0);
      return;
    case kTrig:
      bind_fup(0);
      return;
    case kPip:
      return note_mode(packet);
    default:
      absorb(packet);
      return;
  }
  bind_fup(packet.kind == kPtwrite  ? Event::kPtwrite
           : packet.kind == kExstop ? Event::kExecutionStop
           : packet.kind == kBep    ? Event::kPebs
                                    : Event::kControlFlow);
}

// Handles a packet that means the same wherever it comes, and returns whether it was one. Some of them end
// what the caller was doing: see `interrupts`.
bool Walker::absorb(const Packet& packet) {
  switch (packet.kind) {
    case kCyc:
      if (hides_overflow(packet)) {
        on_overflow();
        return true;
      }
      if (options_.cycles) s_.cycles.on_cyc(packet.payload, s_.tracing);
      if (s_.clock.on_cyc(packet)) on_time_told();
      s_.time_pending = true;
      return true;
    case kMtc:
      if (!s_.clock.on_mtc(packet, reader_, config_)) return true;
      if (options_.cycles) s_.cycles.on_time(s_.clock.now(), s_.tracing);
      on_time_told();
      return true;
    case kTsc:
      if (s_.clock.on_tsc(packet, reader_)) on_time_told();
      return true;
    case kTma:
      s_.clock.on_tma(packet, config_);
      if (!options_.cycles || config_.tsc_per_crystal_d == 0) return true;
      // Outside a PSB+ it follows a stop of the core's clock, during which no cycles passed.
      if (s_.tracing && !in_psb_) {
        s_.cycles.resume(s_.clock.now());
      } else {
        s_.cycles.on_time(s_.clock.now(), s_.tracing);
      }
      return true;
    case kCbr:
      s_.ratio = packet.payload;
      if (options_.cycles && s_.clock.ratio() != (packet.payload & 0xff) &&
          config_.max_non_turbo_ratio != 0) {
        s_.cycles.on_ratio(static_cast<double>(packet.payload & 0xff) / config_.max_non_turbo_ratio);
        if (s_.tracing) s_.cycles.resume(s_.clock.now());
      }
      s_.clock.on_cbr(packet, config_);
      return true;
    case kVmcs:
    case kMnt:
      return true;
    case kTraceStop:
      s_.tracing = s_.in_transaction = false;
      s_.clock.lose_crystal();
      update_state_flags();
      return true;
    case kOvf:
      on_overflow();
      return true;
    case kBad:
      s_.in_transaction = false;
      s_.clock.lose_crystal();
      update_state_flags();
      fail(ErrorCode::kBadPacket, safe() ? Sync::kNeedsPsb : s_.sync);
      return true;
    case kGap:
      on_gap();
      return true;
    case kEnd:
      s_.sync = Sync::kEnded;
      return true;
    default:
      return false;
  }
}

// Erratum SKD007. An OVF after the first byte of a long CYC reads as the end of that, and one more CYC.
bool Walker::hides_overflow(const Packet& cyc) const {
  if (!config_.cyc_hides_overflow || !safe() || reader_.previous() != kCyc || cyc.size != 1) return false;
  std::array<uint8_t, 3> bytes{};
  const Segment& segment = reader_.segment();
  if (reader_.position() < segment.position + bytes.size()) return false;
  stream_->read(segment, reader_.position() - bytes.size(), bytes);
  return (bytes[0] & 7) == 7 && bytes[1] == 0x02 && bytes[2] == 0xf3;
}

// For MODE.Exec, PIP and MODE.TSX.
void Walker::note_mode(const Packet& packet) {
  if (packet.kind == kModeTsx) {
    s_.in_transaction = (packet.payload & kInTransaction) != 0;
    return update_state_flags();
  }
  if (packet.kind == kPip) {
    s_.next_mode.guest = (packet.payload & 1) != 0;
  } else {
    // perf goes by the class of the ELF file, whatever the processor says.
    constexpr std::array kWidths = {code::Mode::k16, code::Mode::k64, code::Mode::k32};
    if (safe()) s_.next_mode.width = kWidths[packet.payload & 3];
    s_.next_mode.interrupts_on = (packet.payload & 4) != 0;
  }
  mode_pending_ = s_.mode != s_.next_mode;
}

// Claims the next packet, if it is a FUP, for an event of this kind.
bool Walker::bind_fup(uint16_t kind) {
  Lookahead ahead = reader_.ahead();
  size_t between = 0;
  Packet next = ahead.next();
  for (; safe() && next.tells_time(); next = ahead.next()) between++;
  if (next.kind != kFup) return false;
  for (; between != 0; between--) {
    const Packet time = reader_.next();
    absorb(time);
    if (interrupts(time)) return true;
  }
  s_.announced.event.kinds |= kind;
  const bool aborts = kind == Event::kTransaction && (s_.announced.transaction & kTransactionAbort) != 0;
  on_fup(reader_.next(), !aborts);
  return true;
}

void Walker::on_fup(const Packet& packet, bool bound) {
  if (packet.detail == 0) return;
  const uint64_t ip = s_.last_ip.take(packet);
  const bool ends_transaction =
      (s_.announced.event.kinds & Event::kTransaction) != 0 && s_.announced.transaction != kInTransaction;
  const bool walks = config_.branches && s_.tracing && options_.quick == 0;
  if (!walks) {
    move_to(ip);
  } else if (!follow_to(ip)) {
    if (ends_transaction && safe()) note_mode({kModeTsx});
    return;
  }
  s_.last_block = nullptr;
  const bool announced = s_.announced.event.kinds != 0;
  const unsigned traits = options_.quick != 0 ? Step::kInstruction : 0;
  if (std::exchange(s_.overflowed, false) && !s_.tracing && !announced) {
    resume_at(ip, traits);
  } else if (bound || !config_.branches || !s_.tracing || (s_.announced.event.kinds & Event::kMwait) != 0) {
    if (announced || options_.quick != 0) {
      report_announced(traits);
    } else if (!walks && options_.shows_blocks()) {
      write(here(), *block_, s_.ip, state_flags_, 0);  // any instructions that follow begin here
    }
  } else {
    const bool aborted = (s_.announced.transaction & kTransactionAbort) != 0;
    on_async(take_announced(), aborted, traits);
  }
}

Event Walker::take_announced() {
  Announced& announced = s_.announced;
  Event event = std::exchange(announced.event, {});
  event.at_ip = true;
  if ((event.kinds & Event::kControlFlow) != 0) {
    event.data = std::exchange(announced.event_data, {});
    event.at_ip = s_.tracing || (event.control_flow & 0x80) != 0;
  }
  if ((event.kinds & Event::kPebs) != 0) event.data = std::exchange(announced.sample_items, {});
  if ((event.kinds & Event::kTransaction) != 0) {
    s_.in_transaction = std::exchange(announced.transaction, 0) == kInTransaction;
    update_state_flags();
  }
  return event;
}

void Walker::report_announced(unsigned traits) {
  Event event = take_announced();
  s_.last_block = nullptr;
  code::Flags flags = s_.tracing || (event.kinds & Event::kTransaction) != 0 ? state_flags_ & flag::kInTx : 0;
  if ((event.kinds & Event::kInterruptFlag) != 0) {
    event.interrupts_on = s_.next_mode.interrupts_on;
    if (config_.reports_iflag && s_.mode.interrupts_on != event.interrupts_on)
      flags |= flag::kInterruptsToggle;
  }
  const bool changes_mode = (event.kinds & Event::kInterruptFlag) != 0;
  settle_time();
  report(std::move(event), here(), flags, traits);
  if (changes_mode) adopt_mode({s_.next_mode.width, s_.next_mode.interrupts_on, s_.mode.guest});
}

// The walk is at the source of an asynchronous branch. The next IP packet is its target.
void Walker::on_async(Event event, bool aborted, unsigned traits) {
  if (options_.cycles && config_.cyc_threshold) read_cycles();  // the branch's own CYC comes before its FUP
  for (;;) {
    const Packet packet = reader_.next();
    if (packet.kind == kPip || packet.kind == kModeExec) {
      note_mode(packet);
    } else if (packet.kind == kTip || packet.kind == kTipPgd || packet.kind == kTipPge) {
      const uint64_t target = s_.last_ip.take(packet);
      code::Flags flags = flag::kBranch | flag::kAsync;
      if (target == 0) {
        flags |= flag::kTraceEnd;
      } else {
        flags |= flag::kCall | (s_.mode.guest && !s_.next_mode.guest ? flag::kVmExit : flag::kInterrupt);
      }
      if (aborted) flags = flag::kBranch | flag::kTxAbort;
      if (packet.kind == kTipPgd) flags |= flag::kTraceEnd;
      if (packet.kind == kTipPge) flags |= flag::kTraceBegin;
      settle_time();
      if (packet.kind == kTipPge) begin_tracing();
      event.missing = missing_file(here());
      transfer(packet.kind == kTipPge ? nowhere() : here(), target, flags, traits, std::move(event));
      if (packet.kind != kTipPgd) s_.tracing = true;
      if (options_.quick != 0 && target != 0) report({}, here(), 0, Step::kInstruction);
      return;
    } else if (((packet.kind == kTsc || packet.kind == kTma) && !safe()) || packet.kind == kTraceStop ||
               !absorb(packet)) {
      reader_.unread(packet);
      return fail(ErrorCode::kMismatch, Sync::kNeedsIp);
    } else if (interrupts(packet)) {
      return;
    }
  }
}

// `count` bits are left of `bits`. They and those that follow are the value, and are walked all the same.
void Walker::on_emulated_ptwrite(uint64_t bits, unsigned count) {
  uint64_t value = bits & ~(~uint64_t{0} << count);
  Lookahead ahead = reader_.ahead();
  while (count < 64) {
    const Packet packet = ahead.next();
    if (packet.kind == kTnt) {
      const unsigned taken = std::min<unsigned>(packet.detail, 64 - count);
      value = value << taken | ((packet.payload >> (packet.detail - taken)) & ~(~uint64_t{0} << taken));
      count += taken;
    } else if ((packet.carries_ip() && packet.kind != kFup) || packet.kind == kOvf ||
               packet.kind == kTraceStop || packet.kind >= kBad) {
      return fail(ErrorCode::kBrokenPtwrite, Sync::kFollowing);
    }
  }
  report({.kinds = Event::kPtwrite, .ptwrite = value}, here(), stale_flags());
}

void Walker::begin_tracing() {
  s_.tracing = true;
  if (options_.cycles) s_.cycles.resume(s_.clock.now());
  if (s_.mode.guest != s_.next_mode.guest)
    adopt_mode({s_.mode.width, s_.mode.interrupts_on, s_.next_mode.guest});
}

}  // namespace ptscript::trace
