// A trace tells time on three scales. TSC packets give it outright, but seldom. MTC packets give eight
// bits of the crystal clock, which a TMA packet ties to the last TSC. CYC packets count core cycles,
// whose length varies: it is measured from one MTC to the next by looking ahead, and failing that it is
// taken from the core-to-bus ratio (CBR). The rounding at each stage is perf's, to the tick.
#pragma once

#include <cstdint>
#include <optional>

#include "trace/config.h"
#include "trace/packet_reader.h"

namespace ptscript::trace {

class Clock {
 public:
  bool operator==(const Clock&) const = default;

  // In TSC ticks; 0 until the first TSC packet.
  uint64_t now() const { return now_; }
  uint64_t last_tsc() const { return tsc_; }
  uint8_t ratio() const { return ratio_; }

  // The trace starts afresh, at about `reference`.
  void restart(uint64_t reference);
  // Packets were missed, so MTCs mean nothing until the next TMA.
  void lose_crystal() { crystal_.known = false; }

  // Those that return a bool say whether the packet told the time.
  bool on_tsc(const Packet& packet, const PacketReader& reader);
  void on_tma(const Packet& packet, const Config& config);
  bool on_mtc(const Packet& packet, const PacketReader& reader, const Config& config);
  void on_cbr(const Packet& packet, const Config& config);
  bool on_cyc(const Packet& packet) {
    pass(packet, counts_cycles() ? after(packet) : now_);
    return counts_cycles();
  }

  // The parts of on_cyc, for a caller that must look before it leaps.
  bool counts_cycles() const { return counts_cycles_; }
  uint64_t after(const Packet& cyc) const {
    const auto cycles = static_cast<double>(static_cast<int64_t>(cycles_ + cyc.payload));
    const double time = anchor_ + cycles * cycle_;
    if (time >= 0 && time < 0x1p63) [[likely]]
      return std::max<uint64_t>(now_, static_cast<int64_t>(time));
    return time >= 0 && time < 0x1p64 ? std::max(now_, static_cast<uint64_t>(time)) : now_;
  }
  void pass(const Packet& cyc, uint64_t now) {
    cycles_ += cyc.payload;
    now_ = now;
  }

  // A guess at the time `instructions` after `time`, at two cycles each.
  uint64_t estimate(uint64_t time, uint64_t instructions, const Config& config) const;

 private:
  struct Crystal {
    bool known = false;
    bool fresh = false;  // no MTC has come since the TMA
    uint32_t last_mtc = 0;
    uint64_t origin = 0;   // the TSC at the MTC before the TMA
    uint64_t elapsed = 0;  // crystal ticks since then

    bool operator==(const Crystal&) const = default;
    uint64_t advance(uint32_t mtc, const Config& config);
  };

  void count_cycles_from_now();
  void set_cycle(std::optional<double> measured);
  std::optional<double> measure_cycle(const PacketReader& reader, const Config& config) const;

  uint64_t now_ = 0;
  uint64_t tsc_ = 0;
  uint64_t reference_ = 0;
  Crystal crystal_;
  double anchor_ = 0;  // the time from which cycles_ counts
  uint64_t cycles_ = 0;
  double nominal_ = 0;  // ticks in a cycle, by the CBR
  std::optional<double> measured_;
  double cycle_ = 0;  // that, or else the nominal one
  bool counts_cycles_ = false;
  uint8_t ratio_ = 0;
};

// The core cycles spent with tracing on. Without CYC packets it goes by the time and the CBR.
class CycleCounter {
 public:
  bool operator==(const CycleCounter&) const = default;

  bool has_cyc() const { return has_cyc_; }

  void on_cyc(uint64_t cycles, bool tracing) {
    has_cyc_ = fresh_ = true;
    if (tracing) total_ += cycles;
  }
  void on_time(uint64_t now, bool tracing);
  void on_ratio(double cycles_per_tick) { cycles_per_tick_ = has_cyc_ ? 0 : cycles_per_tick; }
  // Counting by time goes on from `now`.
  void resume(uint64_t now);

  // The cycles since the last call, and whether the count is exact at this point.
  std::pair<uint64_t, bool> take();

 private:
  uint64_t total_ = 0;
  uint64_t taken_ = 0;
  uint64_t base_ = 0;  // the total at base_time_
  uint64_t base_time_ = 0;
  double cycles_per_tick_ = 0;
  bool has_cyc_ = false;
  bool fresh_ = false;
};

}  // namespace ptscript::trace
