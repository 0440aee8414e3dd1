#include "trace/packet_reader.h"

#include <array>

namespace ptscript::trace {

// Which packet comes next is anyone's guess, so this takes eight bytes at a time with no branch. It can: of
// these packets only a TIP has a payload that might be taken for an opcode. A CYC's second byte is even, like
// a TNT.
uint64_t Lookahead::skip_branches(bool& after_cyc) {
  constexpr uint64_t kEach = 0x0101'0101'0101'0101;
  // By the opcode's top three bits: the size of a TIP, or 0 for the forms that are left to the parser.
  static constexpr std::array<uint8_t, 8> kTipSizes = {0, 3, 5, 7, 7};
  const auto sum = [](uint64_t bytes) {
    return ((bytes & 0x00ff'00ff'00ff'00ff) + (bytes >> 8 & 0x00ff'00ff'00ff'00ff)) * 0x0001'0001'0001'0001 >>
           48;
  };
  const auto nonzero = [](uint64_t bytes) {
    return (((bytes & 0x7f * kEach) + 0x7f * kEach) | bytes) >> 7 & kEach;
  };
  if (!parser_.is_plain() || bytes_.size() < kMaxPacketSize) return 0;
  const uint8_t* at = bytes_.data();
  const uint8_t* const last = &bytes_.back() - (kMaxPacketSize - 1);
  uint64_t cycles = 0;
  bool ends_in_cyc = after_cyc;
  for (bool goes_on = true; goes_on && at <= last;) {
    uint64_t word = 0;
    std::memcpy(&word, at, sizeof word);
    // Each mask has the lowest bit of some bytes. The eighth is taken only as a TIP's opcode or a CYC's
    // second.
    const uint64_t cycs = word & word >> 1 & kEach;
    const uint64_t seconds = (cycs & word >> 2) << 8;
    const unsigned stop = std::countr_zero((word & ~(word >> 1) & kEach) | uint64_t{1} << 56);
    const unsigned opcode = at[stop / 8];
    const unsigned tip_size = kTipSizes[opcode >> 5] & -static_cast<unsigned>((opcode & 0x1f) == 0x0d);
    const uint64_t within = (uint64_t{1} << stop) - 1;
    const uint64_t own_seconds = seconds & (within << 8);
    const uint64_t extended = ~nonzero(word ^ 2 * kEach) & kEach & ~seconds & within;
    if ((extended | (own_seconds & word)) != 0) break;
    cycles += sum(word >> 3 & (cycs & within) * 0x1f) + (sum(word >> 1 & own_seconds * 0x7f) << 5);
    const uint64_t of_cycs = (cycs & within) | own_seconds;
    const uint64_t of_others = (nonzero(word) & within & ~of_cycs) | uint64_t{tip_size != 0} << 63;
    ends_in_cyc = (of_cycs | (ends_in_cyc & (of_others == 0))) > of_others;
    at += stop / 8 + tip_size + (own_seconds >> stop);
    goes_on = (tip_size != 0) | (stop == 56);
  }
  after_cyc = ends_in_cyc;
  bytes_ = bytes_.subspan(at - bytes_.data());
  return cycles;
}

void PacketReader::open(const Stream& stream, const Mark& mark) {
  const bool goes_on = stream_ == &stream && segment_ == mark.segment && position() == mark.position;
  stream_ = &stream;
  segment_ = mark.segment;
  parser_ = mark.parser;
  kind_ = mark.kind;
  if (!goes_on) load(mark.position);
}

void PacketReader::load(uint64_t position) {
  const size_t count = stream_->read(segment(), position, {window_.get(), kWindow});
  at_ = window_.get();
  end_ = at_ + count;
  // A short read is the end of the segment, even if that is because the file has shrunk.
  position_of_end_ = count < kWindow ? segment().end() : position + count;
  refill_at_ = position_of_end_ == segment().end() ? end_ : end_ - kLookahead - kMaxPacketSize;
}

PacketKind PacketReader::refill() {
  if (position() < segment().end()) {
    load(position());
    return at_ < end_ ? PacketKind::kPad : refill();
  }
  if (segment_ + 1 == stream_->segments().size()) return PacketKind::kEnd;
  segment_++;
  load(segment().position);
  return PacketKind::kGap;
}

bool PacketReader::skip_to_psb() {
  for (;;) {
    if (const void* psb = memmem(at_, end_ - at_, kPsbBytes.data(), kPsbBytes.size())) {
      at_ = static_cast<const uint8_t*>(psb);
      return true;
    }
    if (position_of_end_ == segment().end()) {
      at_ = end_;
      return false;
    }
    load(position_of_end_ - (kPsbBytes.size() - 1));
  }
}

}  // namespace ptscript::trace
