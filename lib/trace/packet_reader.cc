#include "trace/packet_reader.h"

namespace ptscript::trace {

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
