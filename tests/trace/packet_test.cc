#include "trace/packet.h"

#include <array>
#include <catch2/catch.hpp>
#include <random>

#include "trace/packet_reader.h"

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

TEST_CASE("skipping branches counts the cycles that parsing them does, and ends between packets") {
  const std::vector<std::vector<uint8_t>> common = {{0x00},
                                                    {0x04},
                                                    {0xfe},
                                                    {0xfb},
                                                    {0x07, 0x02},
                                                    {0x17, 0x00},
                                                    {0xff, 0xfe},
                                                    {0x2d, 0x07, 0x0d},
                                                    {0x4d, 0x02, 0x59, 0x03, 0xff},
                                                    {0x6d, 0x2d, 0x07, 0x00, 0x02, 0x13, 0x07}};
  const std::vector<std::vector<uint8_t>> rare = {
      {0x59, 0x07}, {0x07, 0x2d, 0x02}, {0x0d}, {0x02, 0x23}, {0x01}};
  std::mt19937 random(1);
  size_t skipped = 0;
  for (int round = 0; round < 2000; round++) {
    std::vector<uint8_t> bytes;
    while (bytes.size() < 300) {
      const auto& kinds = random() % 30 == 0 ? rare : common;
      std::ranges::copy(kinds[random() % kinds.size()], std::back_inserter(bytes));
    }
    const auto rest_of = [](Lookahead ahead) {
      std::vector<Packet> packets;
      for (Packet packet; (packet = ahead.next()).kind != PacketKind::kEnd;) packets.push_back(packet);
      return packets;
    };
    Lookahead ahead(bytes, {});
    std::vector<Packet> passed = rest_of(ahead);
    bool after_cyc = true;
    const uint64_t cycles = ahead.skip_branches(after_cyc);
    const std::vector<Packet> rest = rest_of(ahead);
    REQUIRE(rest.size() <= passed.size());
    REQUIRE(std::equal(rest.rbegin(), rest.rend(), passed.rbegin()));
    passed.resize(passed.size() - rest.size());
    uint64_t expected = 0;
    for (const Packet& packet : passed) {
      REQUIRE((packet.kind <= PacketKind::kTip || packet.kind == PacketKind::kCyc));
      expected += packet.kind == PacketKind::kCyc ? packet.payload : 0;
    }
    REQUIRE(cycles == expected);
    REQUIRE(after_cyc == (passed.empty() || passed.back().kind == PacketKind::kCyc));
    skipped += passed.size();
  }
  CHECK(skipped > 20'000);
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
