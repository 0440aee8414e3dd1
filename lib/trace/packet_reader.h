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
