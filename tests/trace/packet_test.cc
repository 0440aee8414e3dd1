#include "trace/packet.h"

#include <array>
#include <catch2/catch.hpp>
#include <random>

namespace ptscript::trace {

TEST_CASE("the inline parser agrees with libipt on every first two bytes") {
  std::mt19937 random(1);
  std::array<uint8_t, kMaxPacketSize> bytes{};
  size_t differences = 0;
  for (unsigned start = 0; start < 1 << 16; start++) {
    for (uint8_t& byte : bytes) byte = random();
    bytes[0] = start >> 8;
    bytes[1] = start;
    differences += PacketParser().parse(bytes) != PacketParser().parse_any(bytes) ? 1 : 0;
  }
  CHECK(differences == 0);
}

TEST_CASE("a packet that is cut short is bad") {
  const std::array<uint8_t, 4> tip = {0x6d, 1, 2, 3};
  CHECK(PacketParser().parse(tip).kind == PacketKind::kBad);
}

TEST_CASE("an IP packet replaces the low bytes of the last IP") {
  constexpr uint64_t kLast = 0x1111'2222'3333'4444;
  CHECK(expand_ip({PacketKind::kTip, 3, 1, 0xaaaa}, kLast) == 0x1111'2222'3333'aaaa);
  CHECK(expand_ip({PacketKind::kTip, 7, 4, 0x8000'0000'aaaa}, kLast) == 0x1111'8000'0000'aaaa);
  CHECK(expand_ip({PacketKind::kTip, 7, 3, 0x8000'0000'aaaa}, kLast) == 0xffff'8000'0000'aaaa);
  CHECK(expand_ip({PacketKind::kTip, 9, 6, 5}, kLast) == 5);
}

}  // namespace ptscript::trace
