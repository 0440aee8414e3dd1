#pragma once

#include <cstdint>

#include "trace/packet.h"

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
  // Passes over the short TNT, TIP, CYC and PAD packets that come next, or most of them, and returns their
  // cycles. `after_cyc` says whether the last packet but for PAD was a CYC, and is kept up.
  uint64_t skip_branches(bool& after_cyc);

 private:
  Bytes bytes_;
  PacketParser parser_;
};

}  // namespace ptscript::trace
