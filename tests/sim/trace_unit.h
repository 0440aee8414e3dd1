#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "packet_writer.h"
#include "setup.h"

namespace ptscript::sim {

// What the SDM leaves to the processor.
struct TraceHabits {
  bool long_tnts = false;
  bool deferred_tips = false;
};

// One CPU's trace hardware: it turns branches and the passing of time into packets, by the rules of
// the Intel SDM, volume 3, "Intel Processor Trace".
class TraceUnit {
 public:
  TraceUnit(const Setup& setup, TraceHabits habits);

  // All that was traced so far.
  PacketWriter& output() {
    flush();
    return packets_;
  }
  uint64_t written() const { return packets_.end(); }
  bool enabled() const { return enabled_; }

  // The kernel switches tracing on for a thread that runs in so many bits.
  void start(uint64_t tsc, unsigned bits);
  // Lets time pass, with the MTC packets that fall due.
  void advance(uint64_t tsc);
  // The instruction at `ip` is about to run: the place for a PSB, if one is due.
  void synchronize(uint64_t ip);

  // Each of these three does nothing if packet generation is in that state already.
  void enable(uint64_t ip);
  void disable(std::optional<uint64_t> target = {});
  void interrupt(uint64_t ip);

  void conditional(bool taken);
  void indirect(uint64_t target);
  void call(uint64_t return_address);
  void ret(uint64_t target);
  // Packets were dropped until `tsc`; tracing picks up at `ip`.
  void overflow(uint64_t tsc, uint64_t ip);

 private:
  bool psb_due() const { return !last_psb_ || written() - *last_psb_ >= psb_interval_; }
  void psb(uint64_t ip);
  void flush();
  void ip_packet(pt_packet_type type, std::optional<uint64_t> ip);
  void cycles();
  void timestamp();

  const Clock clock_;
  const TraceHabits habits_;
  const bool tsc_, mtc_, cyc_, compress_returns_;
  const uint64_t mtc_interval_, psb_interval_;

  PacketWriter packets_;
  bool enabled_ = false;
  unsigned bits_ = 64;
  uint64_t now_ = 0, last_cyc_ = 0;
  std::optional<uint64_t> last_psb_;
  uint64_t outcomes_ = 0;
  uint8_t outcome_count_ = 0;
  std::vector<uint64_t> deferred_, returns_;
};

}  // namespace ptscript::sim
