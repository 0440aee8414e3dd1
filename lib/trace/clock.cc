#include "trace/clock.h"

#include <utility>

namespace ptscript::trace {
namespace {

constexpr uint64_t kTscWrap = uint64_t{1} << 56;
// A TSC packet may lag the time that MTC and CYC packets led to, by up to this much.
constexpr uint64_t kTscSlip = 0x10000;
// A cycle that seems this much longer than the CBR says has included a stop of the core's clock.
constexpr double kMaxStretch = 1.25;

}  // namespace

void Clock::restart(uint64_t reference) {
  now_ = 0;
  reference_ = reference;
  lose_crystal();
}

void Clock::count_cycles_from_now() {
  anchor_ = static_cast<double>(now_);
  cycles_ = 0;
}

void Clock::set_cycle(std::optional<double> measured) {
  measured_ = measured;
  cycle_ = measured.value_or(nominal_);
  counts_cycles_ = anchor_ != 0 && (measured || ratio_ != 0);
}

bool Clock::on_tsc(const Packet& packet, const PacketReader& reader) {
  lose_crystal();
  const bool tells = reference_ != 0 || now_ != 0;
  if (reference_ != 0) {
    now_ = tsc_ = widen_tsc(packet.payload, std::exchange(reference_, 0));
  } else if (now_ != 0) {
    tsc_ = packet.payload | (now_ & ~(kTscWrap - 1));
    const uint64_t copied_at = reader.segment().reference;
    if (tsc_ + kTscSlip <= now_ && (copied_at == 0 || tsc_ + kTscWrap < copied_at)) tsc_ += kTscWrap;
    now_ = std::max(now_, tsc_);
  }
  if (reader.previous() == PacketKind::kCyc) {
    count_cycles_from_now();
    set_cycle(std::nullopt);
  }
  return tells;
}

void Clock::on_tma(const Packet& packet, const Config& config) {
  if (config.tsc_per_crystal_d == 0) return;
  const uint32_t crystal = packet.payload & 0xffff;
  const uint32_t fast_counter = (packet.payload >> 24) & 0x1ff;
  const uint32_t since_mtc = crystal & ((1U << config.mtc_shift) - 1);
  crystal_ = {.known = true,
              .fresh = true,
              .last_mtc = (crystal >> config.mtc_shift) & 0xff,
              .origin = tsc_ - fast_counter - config.crystal_to_tsc(since_mtc)};
}

uint64_t Clock::Crystal::advance(uint32_t mtc, const Config& config) {
  // A TMA has 16 bits of the crystal clock, and a slow MTC has higher ones. They were the highest that
  // put the TMA before this packet.
  if (std::exchange(fresh, false) && config.mtc_shift > 8) {
    const uint32_t lowest_missing = 1U << (16 - config.mtc_shift);
    last_mtc |= mtc & -lowest_missing;
    if (last_mtc >= mtc) last_mtc = (last_mtc - lowest_missing) & 0xff;
  }
  const uint32_t periods = ((mtc - last_mtc - 1) & 0xff) + 1;
  last_mtc = mtc;
  elapsed += periods << config.mtc_shift;
  return origin + config.crystal_to_tsc(elapsed);
}

bool Clock::on_mtc(const Packet& packet, const PacketReader& reader, const Config& config) {
  if (!crystal_.known) return false;
  now_ = std::max(now_, crystal_.advance(packet.payload, config));
  if (reader.previous() == PacketKind::kCyc) {
    count_cycles_from_now();
    set_cycle(measure_cycle(reader, config));
  }
  return true;
}

// Ticks in a cycle, from here to the next MTC whose cycle count is known.
std::optional<double> Clock::measure_cycle(const PacketReader& reader, const Config& config) const {
  using enum PacketKind;
  Lookahead ahead = reader.ahead();
  Crystal crystal = crystal_;
  uint64_t time = now_;
  uint64_t cycles = 0;
  std::optional<uint8_t> ratio;
  for (bool is_cyc = true;;) {
    cycles += ahead.skip_branches(is_cyc);
    const Packet packet = ahead.next();
    const bool after_cyc = std::exchange(is_cyc, packet.kind == kCyc);
    if (packet.kind <= kTip || packet.kind == kCyc) {
      cycles += packet.kind == kCyc ? packet.payload : 0;
      continue;
    }
    switch (packet.kind) {
      case kMtc: {
        if (const uint64_t next = crystal.advance(packet.payload, config); std::exchange(time, next) > next) {
          return std::nullopt;
        }
        if (!after_cyc) break;
        if (cycles == 0) return std::nullopt;
        const double ticks = static_cast<double>(time - now_) / static_cast<double>(cycles);
        const double bus_ratio = ratio.value_or(ratio_);
        if (bus_ratio != 0 && ticks / (config.max_non_turbo_ratio / bus_ratio) > kMaxStretch)
          return std::nullopt;
        return ticks;
      }
      case kCbr:
        if (ratio && *ratio != (packet.payload & 0xff)) return std::nullopt;
        ratio = packet.payload & 0xff;
        break;
      // Across these the core's clock may have stopped, or cycles may have gone uncounted.
      case kTsc:
      case kTma:
      case kTipPgd:
      case kTraceStop:
      case kExstop:
      case kMwait:
      case kPwre:
      case kPwrx:
      case kOvf:
      case kBad:
      case kEnd:
        return std::nullopt;
      default:
        break;
    }
  }
}

void Clock::on_cbr(const Packet& packet, const Config& config) {
  const uint8_t ratio = packet.payload & 0xff;
  if (std::exchange(ratio_, ratio) == ratio) return;
  nominal_ = ratio != 0 ? static_cast<double>(config.max_non_turbo_ratio) / ratio : 0;
  // Otherwise the anchor would be of no use, and would keep two walks of one chunk from ever agreeing.
  if (config.has_cyc) count_cycles_from_now();
  set_cycle(measured_);
}

uint64_t Clock::estimate(uint64_t time, uint64_t instructions, const Config& config) const {
  const uint64_t cycles = 2 * instructions;
  return time + (ratio_ != 0 && config.max_non_turbo_ratio != 0 ? cycles * config.max_non_turbo_ratio / ratio_
                                                                : cycles);
}

void CycleCounter::on_time(uint64_t now, bool tracing) {
  if (has_cyc_) return;
  fresh_ = true;
  if (!tracing || now <= base_time_) return;
  const double total = static_cast<double>(now - base_time_) * cycles_per_tick_ + static_cast<double>(base_);
  if (total < 0x1p64) total_ = std::max(total_, static_cast<uint64_t>(total));
}

void CycleCounter::resume(uint64_t now) {
  if (has_cyc_) return;
  base_time_ = now;
  base_ = total_;
}

std::pair<uint64_t, bool> CycleCounter::take() {
  const std::pair result(total_ - std::exchange(taken_, total_), std::exchange(fresh_, false));
  // With CYC packets nothing of the past is needed, and two walks of one chunk can agree.
  if (has_cyc_) {
    *this = {};
    has_cyc_ = true;
  }
  return result;
}

}  // namespace ptscript::trace
