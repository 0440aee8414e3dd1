#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <utility>

#include "trace/lookahead.h"
#include "trace/stream.h"

namespace ptscript::trace {

// The outcomes of branches: the oldest in the top bit, and a 1 after the last.
class Outcomes {
 public:
  // `bits` may have more above them.
  Outcomes(uint64_t bits, unsigned count) : word_((bits << 1 | 1) << (63 - count)) {}
  explicit Outcomes(const Packet& tnt) : Outcomes(tnt.payload, tnt.detail) {}

  bool empty() const { return word_ << 1 == 0; }
  bool front() const { return static_cast<int64_t>(word_) < 0; }
  void pop() { word_ <<= 1; }

  unsigned count() const { return 63 - std::countr_zero(word_); }
  // The oldest highest.
  uint64_t bits() const { return word_ >> 1 >> std::countr_zero(word_); }

 private:
  uint64_t word_;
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

  // Begins a run of calls of next_common, which ends at `until` or sooner.
  void look_until(uint64_t until) {
    constexpr ptrdiff_t kMargin = kMaxPacketSize;
    const ptrdiff_t room = parser_.is_plain() ? std::min(refill_at_ - at_, end_ - at_ - kMargin) : 0;
    common_end_ = at_ + (room > 0 && until > position() ? std::min<uint64_t>(room, until - position()) : 0);
  }
  // As next, but it calls nothing, and may give a PAD. Returns false, having read nothing, if next is needed.
  [[gnu::always_inline]] bool next_common(Packet& packet) {
    if (at_ >= common_end_ || !PacketParser::parse_common(at_, packet)) [[unlikely]]
      return false;
    common_at_ = std::exchange(at_, at_ + packet.size);
    if (packet.kind != PacketKind::kPad) previous_ = std::exchange(kind_, packet.kind);
    return true;
  }
  // Takes back the last packet, which was no PAD.
  void unread_common() {
    at_ = common_at_;
    kind_ = previous_;
  }

  // The outcomes of a full short TNT that next_common has just read, and of the short TNTs right after it. A
  // loop that ends every six bits, wherever the program is, would keep the processor from learning the
  // program's patterns.
  [[gnu::always_inline]] Outcomes join(const Packet& tnt) {
    constexpr uint64_t kEach = 0x0101'0101'0101'0101;
    if (at_ + 8 >= common_end_) [[unlikely]]
      return Outcomes(tnt);
    uint64_t word = 0;
    std::memcpy(&word, at_, sizeof word);
    // A full one has its top bit set and its lowest clear. One that is not full ends a run of them.
    const unsigned full = std::countr_zero(((word & 0x81 * kEach) ^ 0x80 * kEach) | uint64_t{1} << 56) / 8;
    const unsigned last = (word >> 8 * full) & 0xff;
    const unsigned has_last = ~last & 1 & (last > 2 ? 1 : 0);
    const unsigned last_count = (std::bit_width(last | 1) - 2) & -has_last;
    word = std::byteswap(word) >> 1 & 0x3f * kEach;
    word = (word & 0x003f'003f'003f'003f) | (word & 0x3f00'3f00'3f00'3f00) >> 2;
    word = (word & 0x0000'0fff'0000'0fff) | (word & 0x0fff'0000'0fff'0000) >> 4;
    word = (word & 0xff'ffff) | (word >> 32) << 24;
    const uint64_t bits = tnt.payload << 6 * full | word >> (48 - 6 * full);
    at_ += full + has_last;
    return {bits << last_count | (last >> 1 & ((1U << last_count) - 1)), 6 + 6 * full + last_count};
  }
  // Takes back the short TNTs of which `rest` has not begun on any, and returns what is left of the one
  // before.
  Packet unjoin(Outcomes rest) {
    uint64_t bits = rest.bits();
    unsigned count = rest.count();
    for (unsigned last = 0; (last = std::bit_width(at_[-1]) - 2) < count; at_--) {
      bits >>= last;
      count -= last;
    }
    return {PacketKind::kTnt, 1, static_cast<uint8_t>(count), uint64_t{1} << count | bits};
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
  const uint8_t* common_at_ = nullptr;
  const uint8_t* common_end_ = nullptr;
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
