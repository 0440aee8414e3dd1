// To measure a cycle, every packet is read twice. Which packet comes next is anyone's guess, and where it
// begins depends on the last, so this reads 64 bytes at once, in planes: word K has bit K of each byte. A
// test of all the opcodes is then a few operations on words, with no branch.
//
// That works because of these packets only a TIP has a payload that might be taken for an opcode. A CYC's
// second byte is even, like a TNT. The opcodes, with bit 0 on the right:
//
//   PAD   00000000
//   TNT   xxxxxxx0   but for 00000010, which begins a longer opcode
//   TIP   fff01101   f is the form of the address
//   CYC   cccccm11   c is the low bits of the count; with m, a byte of cccccccm follows
#include "trace/lookahead.h"

#include <array>
#include <bit>

#include "base/cloned.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace ptscript::trace {

#ifdef __SSE2__
namespace {

constexpr unsigned kPlaneWidth = 64;
// A round takes the packets that begin in this many bytes, which all end within the planes.
constexpr unsigned kRound = 56;

[[gnu::always_inline]] inline std::array<uint64_t, 8> planes_at(const uint8_t* at) {
  std::array<uint64_t, 8> planes{};
  for (unsigned first = 0; first < kPlaneWidth; first += sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at + first));
    for (int bit = 0; bit < 8; bit++)
      planes[bit] |= uint64_t{static_cast<uint32_t>(_mm_movemask_epi8(_mm_slli_epi16(bytes, 7 - bit)))}
                     << first;
  }
  return planes;
}

PTSCRIPT_CLONED uint64_t skip_by_planes(Bytes& bytes, bool& after_cyc) {
  uint64_t cycles = 0;
  for (bool goes_on = true; goes_on && bytes.size() >= kPlaneWidth;) {
    const auto bit = planes_at(bytes.data());
    // The TIPs with two, four or six bytes of address. The other forms are left to the parser.
    const uint64_t like_tips = bit[0] & ~bit[1] & bit[2] & bit[3] & ~bit[4] & (bit[7] ^ (bit[6] | bit[5]));
    const auto payloads_of = [&](uint64_t tips) {
      const uint64_t four = tips & (bit[7] | bit[6]), six = four & (bit[7] | bit[5]);
      const uint64_t pairs = tips << 1 | four << 3 | six << 5;
      return pairs | pairs << 1;
    };
    // The first is surely a TIP, and each pass puts at least one more right.
    uint64_t tips = like_tips & ~payloads_of(like_tips), payloads = payloads_of(tips);
    while (tips != (like_tips & ~payloads)) payloads = payloads_of(tips = like_tips & ~payloads);

    const uint64_t cycs = bit[0] & bit[1] & ~payloads;
    const uint64_t seconds = (cycs & bit[2]) << 1;
    const uint64_t opcodes = ~payloads & ~seconds;
    const uint64_t above_two = bit[0] | bit[2] | bit[3] | bit[4] | bit[5] | bit[6] | bit[7];
    const uint64_t strangers =
        (opcodes & ((bit[0] & ~bit[1] & ~tips) | (bit[1] & ~above_two))) | (seconds & bit[0]) >> 1;
    const unsigned stop = std::countr_zero(strangers | (opcodes >> kRound << kRound));
    const uint64_t within = (uint64_t{1} << stop) - 1;

    const auto sum = [&](uint64_t chosen, unsigned lowest) {
      uint64_t total = 0;
      for (unsigned k = 8; k-- != lowest;) total = 2 * total + std::popcount(bit[k] & chosen & within);
      return total;
    };
    cycles += sum(cycs, 3) + (sum(seconds, 1) << 5);
    const uint64_t others = opcodes & ~cycs & (above_two | bit[1]) & within;
    // The greater mask has the later packet. If there is only PAD, it stays as it was.
    after_cyc = ((cycs & within) | (after_cyc & (others == 0))) > others;
    bytes = bytes.subspan(stop);
    goes_on = (strangers >> stop & 1) == 0;
  }
  return cycles;
}

}  // namespace

uint64_t Lookahead::skip_branches(bool& after_cyc) {
  return parser_.is_plain() ? skip_by_planes(bytes_, after_cyc) : 0;
}
#else
uint64_t Lookahead::skip_branches(bool& /*after_cyc*/) { return 0; }
#endif

}  // namespace ptscript::trace
