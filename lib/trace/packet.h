// Intel PT packets, as the SDM's chapter on Intel Processor Trace lays them out.
//
// Five kinds make up nearly all of a trace: TNT, TIP, MTC, CYC and PAD. They are taken apart
// inline. libipt recognizes the others, but for those newer than its version 2.0.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "base/byte_reader.h"

namespace ptscript::trace {

// `payload` is the bytes after the opcode, unless a comment says otherwise.
enum class PacketKind : uint8_t {
  kTnt,     // payload: the bits, oldest highest, behind a leading 1; detail: their number
  kTip,     // detail: the IPBytes field; see expand_ip
  kTipPge,  // the same
  kTipPgd,  // the same
  kFup,     // the same
  kMtc,
  kCyc,  // payload: the cycles
  kPad,  // also a TRIG that claims no FUP, since nothing reports triggers
  kTsc,
  kTma,
  kCbr,
  kPsb,
  kPsbEnd,
  kModeExec,
  kModeTsx,
  kPip,
  kVmcs,
  kOvf,
  kTraceStop,
  kMnt,
  kPtwrite,  // detail: kFupFollows
  kExstop,   // detail: kFupFollows
  kMwait,
  kPwre,
  kPwrx,
  kBbp,
  kBip,   // detail: the item's id
  kBep,   // detail: kFupFollows
  kCfe,   // detail: kFupFollows
  kEvd,   // detail: its type; payload: its data
  kTrig,  // of trigger tracing; a FUP follows
  kBad,   // one byte long: no packet begins there, or it is cut short
  // Not in the trace, but in its place.
  kGap,
  kEnd,
};

// The packet's IP bit.
inline constexpr uint8_t kFupFollows = 1;

struct Packet {
  PacketKind kind = PacketKind::kPad;
  uint8_t size = 0;
  uint8_t detail = 0;
  uint64_t payload = 0;

  bool operator==(const Packet&) const = default;
  bool carries_ip() const { return kind >= PacketKind::kTip && kind <= PacketKind::kFup; }
  // These may come anywhere, even between packets that belong together.
  bool tells_time() const { return kind >= PacketKind::kMtc && kind <= PacketKind::kCbr; }
};

const char* name_of(PacketKind kind);

inline constexpr size_t kMaxPacketSize = 16;
inline constexpr std::string_view kPsbBytes =
    "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";

// The address in an IP packet, which sends only the low bytes that differ from the last one's.
// The packet's `detail` must not be 0, which means that it has no address.
inline uint64_t expand_ip(const Packet& packet, uint64_t last_ip) {
  if (packet.detail == 3) return static_cast<int64_t>(packet.payload << 16) >> 16;
  return (last_ip & (~uint64_t{0} << 1 << (packet.size * 8 - 9))) | packet.payload;
}

// Takes a stream of bytes apart. It has one piece of state: inside a block of PEBS data, some opcodes
// that are otherwise TNT are BIP.
class PacketParser {
 public:
  PacketParser() = default;
  // To perf, TRIG is a bad packet.
  explicit PacketParser(bool knows_triggers) : knows_triggers_(knows_triggers) {}

  bool operator==(const PacketParser& other) const { return item_size_ == other.item_size_; }

  // The packet that `bytes` begin with. They must not be empty.
  [[gnu::always_inline]] Packet parse(Bytes bytes) {
    if (bytes.size() >= kMaxPacketSize && is_plain()) [[likely]] {
      if (Packet packet; parse_common(bytes.data(), packet)) [[likely]]
        return packet;
    }
    // On a copy, so that the caller can keep what holds this parser in registers.
    PacketParser copy = *this;
    const Packet packet = copy.parse_any(bytes);
    *this = copy;
    return packet;
  }

  // The same by way of libipt alone, where it knows the packet.
  Packet parse_any(Bytes bytes);

  // Whether parse_common may stand in for parse.
  bool is_plain() const { return item_size_ == 0; }
  // Returns false for any packet but the five. There must be kMaxPacketSize bytes at `at`.
  [[gnu::always_inline]] static bool parse_common(const uint8_t* at, Packet& packet) {
    const unsigned opcode = at[0];
    if ((opcode & 1) == 0) {
      if (opcode > 2) [[likely]] {
        packet = {PacketKind::kTnt, 1, kOutcomeCounts[opcode], opcode >> 1};
        return true;
      }
      packet = {PacketKind::kPad, 1};
      return opcode == 0;
    }
    if ((opcode & 2) != 0) {
      // Whether it has a second byte is anyone's guess, so that takes no branch.
      const unsigned longer = opcode >> 2 & 1;
      const unsigned second = at[1] & -longer;
      packet = {PacketKind::kCyc, static_cast<uint8_t>(1 + longer), 0, opcode >> 3 | second >> 1 << 5};
      return (second & 1) == 0;
    }
    if ((opcode & 0x1f) == 0x0d && opcode > 0x20 && opcode < 0xa0) {
      const unsigned form = opcode >> 5;
      const unsigned size = form < 3 ? 2 * form : 6;
      uint64_t word = 0;
      std::memcpy(&word, at + 1, sizeof word);
      packet = {PacketKind::kTip, static_cast<uint8_t>(1 + size), static_cast<uint8_t>(form),
                word & ~(~uint64_t{0} << 8 * size)};
      return true;
    }
    packet = {PacketKind::kMtc, 2, 0, at[1]};
    return opcode == 0x59;
  }

 private:
  // Of a short TNT. To count bits takes some processors as long as all else that is done for the packet.
  static constexpr auto kOutcomeCounts = [] {
    std::array<uint8_t, 256> counts{};
    for (unsigned opcode = 4; opcode < counts.size(); opcode++) counts[opcode] = std::bit_width(opcode) - 2;
    return counts;
  }();

  uint8_t item_size_ = 0;  // of a BIP's payload; 0 outside a block
  bool knows_triggers_ = true;
};

}  // namespace ptscript::trace
