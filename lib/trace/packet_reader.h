#pragma once

#include <cstdint>
#include <memory>

#include "trace/packet.h"
#include "trace/stream.h"

namespace ptscript::trace {

// The packets after a reader's position, up to the end of its segment. Reading them moves no one.
class Lookahead {
 public:
  Lookahead(Bytes bytes, PacketParser parser) : bytes_(bytes), parser_(parser) {}

  // Never PAD.
  [[gnu::always_inline]] Packet next() {
    while (!bytes_.empty()) {
      const Packet packet = parser_.parse(bytes_);
      bytes_ = bytes_.subspan(packet.size);
      if (packet.kind != PacketKind::kPad) return packet;
    }
    return {PacketKind::kEnd};
  }

 private:
  Bytes bytes_;
  PacketParser parser_;
};

// The outcomes of branches, the oldest highest.
struct Outcomes {
  uint64_t bits = 0;
  unsigned count = 0;
  unsigned joined = 0;  // the number of packets after the first: see PacketReader::join
};

// Reads the packets of a stream through a small window.
class PacketReader {
 public:
  // All that it takes to go on from where a reader stopped.
  struct Mark {
    uint64_t position = 0;
    size_t segment = 0;
    PacketParser parser;
    PacketKind kind = PacketKind::kPad;  // of the last packet

    bool operator==(const Mark&) const = default;
  };

  void open(const Stream& stream, const Mark& mark);
  Mark mark() const { return {position(), segment_, parser_, kind_}; }
  uint64_t position() const { return position_of_end_ - (end_ - at_); }
  const Segment& segment() const { return stream_->segments()[segment_]; }
  // The kind of the packet before the one that next() returned.
  PacketKind previous() const { return previous_; }

  // Never PAD. kGap stands before each segment but the first, whatever its joint.
  [[gnu::always_inline]] Packet next() {
    for (;;) {
      if (at_ >= refill_at_) [[unlikely]] {
        if (const PacketKind instead = refill(); instead != PacketKind::kPad) return {instead};
      }
      const Packet packet = parser_.parse({at_, end_});
      at_ += packet.size;
      if (packet.kind == PacketKind::kPad) continue;
      previous_ = kind_;
      kind_ = packet.kind;
      return packet;
    }
  }
  // Takes back the last packet.
  void unread(const Packet& packet) { at_ -= packet.size; }

  // Adds to the outcomes of a TNT with six of them, which was just read, those of the next few, if they are
  // short TNTs too and begin before `until`. A loop that ends every six bits, wherever the program is, would
  // keep the processor from learning the program's patterns.
  [[gnu::always_inline]] void join(Outcomes& outcomes, uint64_t until) {
    constexpr uint64_t kEach = 0x0101'0101'0101'0101;
    if (at_ + 8 >= refill_at_ || position() + 8 >= until || parser_ != PacketParser()) return;
    uint64_t word = 0;
    std::memcpy(&word, at_, sizeof word);
    // A full one has its top bit set and its lowest clear. One that is not full ends a run of them.
    const unsigned full = std::countr_zero(((word & 0x81 * kEach) ^ 0x80 * kEach) | uint64_t{1} << 56) / 8;
    const unsigned last = (word >> 8 * full) & 0xff;
    const unsigned has_last = ~last & 1 & (last > 2 ? 1 : 0);
    const unsigned last_count = (std::bit_width(last) - 2) & -has_last;
    word = __builtin_bswap64(word) >> 1 & 0x3f * kEach;
    word = (word & 0x003f'003f'003f'003f) | (word & 0x3f00'3f00'3f00'3f00) >> 2;
    word = (word & 0x0000'0fff'0000'0fff) | (word & 0x0fff'0000'0fff'0000) >> 4;
    word = (word & 0xff'ffff) | (word >> 32) << 24;
    outcomes.bits = outcomes.bits << 6 * full | word >> (48 - 6 * full);
    outcomes.bits = outcomes.bits << last_count | (last >> 1 & ((1U << last_count) - 1));
    outcomes.count += 6 * full + last_count;
    at_ += outcomes.joined = full + has_last;
  }
  // Takes back the joined packets that hold nothing but the last `count - 1` outcomes.
  Outcomes unjoin(Outcomes outcomes) {
    for (; outcomes.joined != 0; outcomes.joined--, at_--) {
      const unsigned count = std::bit_width(at_[-1]) - 2;
      if (count >= outcomes.count) break;
      outcomes.bits >>= count;
      outcomes.count -= count;
    }
    return {outcomes.bits, outcomes.count};
  }

  // It sees a fixed distance, so that what it finds does not depend on where the window lies.
  Lookahead ahead() const { return {{at_, std::min<size_t>(end_ - at_, kLookahead)}, parser_}; }

  // Moves to the next PSB in this segment and returns true, or else moves to the segment's end.
  bool skip_to_psb();

 private:
  static constexpr size_t kLookahead = 8192;
  static constexpr size_t kWindow = 6 * kLookahead;

  void load(uint64_t position);
  // kGap, kEnd, or kPad if there is simply more to read.
  PacketKind refill();

  const uint8_t* at_ = nullptr;
  const uint8_t* refill_at_ = nullptr;
  const uint8_t* end_ = nullptr;
  PacketParser parser_;
  PacketKind kind_ = PacketKind::kPad;
  PacketKind previous_ = PacketKind::kPad;
  uint64_t position_of_end_ = 0;
  const Stream* stream_ = nullptr;
  size_t segment_ = 0;
  std::unique_ptr<uint8_t[]> window_ = std::make_unique_for_overwrite<uint8_t[]>(kWindow);
};

}  // namespace ptscript::trace
