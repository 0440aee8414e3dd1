#include "trace_unit.h"

#include <utility>

namespace ptscript::sim {
namespace {

constexpr uint8_t kShortTnt = 6, kLongTnt = 47;
constexpr size_t kReturnStackDepth = 64;

}  // namespace

TraceUnit::TraceUnit(const Setup& setup, TraceHabits habits)
    : clock_(setup.clock),
      habits_(habits),
      tsc_(setup.pt.get("tsc") != 0),
      mtc_(setup.pt.get("mtc") != 0),
      cyc_(setup.pt.get("cyc") != 0),
      compress_returns_(setup.pt.get("noretcomp") == 0),
      mtc_interval_(clock_.tsc_per_ctc << setup.pt.get("mtc_period")),
      psb_interval_(uint64_t{2048} << setup.pt.get("psb_period")) {}

void TraceUnit::start(uint64_t tsc, unsigned bits) {
  now_ = last_cyc_ = tsc;
  bits_ = bits;
  returns_.clear();
  if (psb_due()) {
    psb(0);
  } else {
    timestamp();
  }
}

void TraceUnit::advance(uint64_t tsc) {
  for (uint64_t tick = now_ / mtc_interval_ + 1; mtc_ && tick * mtc_interval_ <= tsc; tick++) {
    flush();
    now_ = tick * mtc_interval_;
    cycles();
    packets_.put({.type = ppt_mtc, .payload = {.mtc = {uint8_t(tick)}}});
  }
  now_ = tsc;
}

void TraceUnit::synchronize(uint64_t ip) {
  if (psb_due()) psb(ip);
}

void TraceUnit::psb(uint64_t ip) {
  flush();
  packets_.put({.type = ppt_psb});
  last_psb_ = written();
  returns_.clear();
  if (enabled_) {
    packets_.mode_tsx(false, false);
    packets_.mode_exec(bits_);
    packets_.ip(ppt_fup, ip);
  }
  timestamp();
  packets_.put({.type = ppt_psbend});
}

void TraceUnit::enable(uint64_t ip) {
  if (std::exchange(enabled_, true)) return;
  packets_.mode_exec(bits_);
  ip_packet(ppt_tip_pge, ip);
}

void TraceUnit::disable(std::optional<uint64_t> target) {
  if (!std::exchange(enabled_, false)) return;
  if (target) returns_.clear();  // calls and returns go on outside the filter's range, unseen
  ip_packet(ppt_tip_pgd, target);
}

void TraceUnit::interrupt(uint64_t ip) {
  if (!std::exchange(enabled_, false)) return;
  ip_packet(ppt_fup, ip);
  packets_.ip(ppt_tip_pgd, {});
}

void TraceUnit::conditional(bool taken) {
  if (outcome_count_ == 0) cycles();
  outcomes_ = outcomes_ << 1 | uint64_t{taken};
  if (++outcome_count_ == (habits_.long_tnts ? kLongTnt : kShortTnt)) flush();
}

// A deferred TIP waits behind the TNT that is being filled, which so holds later branches too.
void TraceUnit::indirect(uint64_t target) {
  if (habits_.deferred_tips && outcome_count_ != 0) {
    deferred_.push_back(target);
  } else {
    ip_packet(ppt_tip, target);
  }
}

void TraceUnit::call(uint64_t return_address) {
  if (returns_.size() == kReturnStackDepth) returns_.erase(returns_.begin());
  returns_.push_back(return_address);
}

void TraceUnit::ret(uint64_t target) {
  if (compress_returns_ && !returns_.empty() && returns_.back() == target) {
    returns_.pop_back();
    conditional(true);
  } else {
    returns_.clear();
    ip_packet(ppt_tip, target);  // never deferred: a decoder would take the next TNT bit for it
  }
}

void TraceUnit::overflow(uint64_t tsc, uint64_t ip) {
  flush();
  packets_.put({.type = ppt_ovf});
  returns_.clear();
  advance(tsc);
  packets_.ip(ppt_fup, ip);
}

void TraceUnit::flush() {
  if (outcome_count_ == 0) return;
  packets_.tnt(outcomes_, outcome_count_, outcome_count_ > kShortTnt);
  outcomes_ = outcome_count_ = 0;
  for (const uint64_t target : deferred_) packets_.ip(ppt_tip, target);
  deferred_.clear();
}

void TraceUnit::ip_packet(pt_packet_type type, std::optional<uint64_t> ip) {
  flush();
  cycles();
  packets_.ip(type, ip);
}

void TraceUnit::cycles() {
  if (!cyc_ || now_ == last_cyc_) return;
  packets_.put({.type = ppt_cyc, .payload = {.cyc = {now_ - last_cyc_}}});
  last_cyc_ = now_;
}

void TraceUnit::timestamp() {
  if (tsc_) {
    cycles();
    packets_.put({.type = ppt_tsc, .payload = {.tsc = {now_}}});
  }
  if (tsc_ && mtc_) {
    const pt_packet_tma tma = {uint16_t(now_ / clock_.tsc_per_ctc), uint16_t(now_ % clock_.tsc_per_ctc)};
    packets_.put({.type = ppt_tma, .payload = {.tma = tma}});
  }
  packets_.put({.type = ppt_cbr, .payload = {.cbr = {uint8_t(clock_.nominal_ratio)}}});
}

}  // namespace ptscript::sim
