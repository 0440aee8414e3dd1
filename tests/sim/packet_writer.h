#pragma once

#include <intel-pt.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace ptscript::sim {

// A stream of Intel PT packets, as libipt's encoder spells them. It knows the last IP, and no other
// rule of the trace.
class PacketWriter {
 public:
  PacketWriter();
  PacketWriter(const PacketWriter&) = delete;  // the encoder points into this object
  PacketWriter& operator=(const PacketWriter&) = delete;

  // The bytes that are kept, and the position in the stream of the first one and past the last.
  std::string_view bytes() const { return bytes_; }
  uint64_t start() const { return start_; }
  uint64_t end() const { return start_ + bytes_.size(); }
  void keep_last(uint64_t size);

  void put(const pt_packet& packet);
  // For what libipt cannot encode: the newer packets, and damage.
  void raw(std::string_view bytes) { bytes_ += bytes; }

  // TIP, TIP.PGE, TIP.PGD or FUP, in the shortest form unless `form` says otherwise.
  void ip(pt_packet_type type, std::optional<uint64_t> address, std::optional<pt_ip_compression> form = {});
  // The oldest outcome is the highest of `count` bits.
  void tnt(uint64_t bits, uint8_t count, bool long_form);
  void mode_exec(unsigned bits, bool interrupts_enabled = false);
  void mode_tsx(bool in_transaction, bool aborted);

 private:
  pt_ip_compression shortest_form(uint64_t address) const;

  std::array<uint8_t, 32> scratch_{};
  std::unique_ptr<pt_encoder, void (*)(pt_encoder*)> encoder_;
  std::string bytes_;
  uint64_t start_ = 0;
  std::optional<uint64_t> last_ip_;
};

}  // namespace ptscript::sim
