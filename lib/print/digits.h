// The two kinds of number that change from line to line, written with no branch and no loop.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace ptscript::print {

inline constexpr size_t kAddressWidth = 16;

// Defined out of sight, or GCC builds each anew in three instructions at every use.
struct HexConstants {
  using Bytes = int8_t __attribute__((vector_size(16)));
  Bytes nibble, nine, to_letter;
  std::array<char, 2 * kAddressWidth> zeros;  // what a digit 0 is: a space up to the middle
};
extern const HexConstants kHexConstants;

// As "%16lx". Returns the end.
[[gnu::always_inline]] inline char* put_address(char* to, uint64_t value) {
  using Bytes = HexConstants::Bytes;
  using Words = uint64_t __attribute__((vector_size(16)));
  static_assert(std::endian::native == std::endian::little);
  const Words swapped = {std::byteswap(value), 0};
  const Bytes nibbles =
      __builtin_shufflevector(std::bit_cast<Bytes>(swapped >> 4), std::bit_cast<Bytes>(swapped), 0, 16, 1, 17,
                              2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23) &
      kHexConstants.nibble;
  Bytes zeros;
  std::memcpy(&zeros, &kHexConstants.zeros[1 + (std::countl_zero(value | 1) ^ 63U) / 4], sizeof zeros);
  const Bytes text = nibbles + ((nibbles > kHexConstants.nine) & kHexConstants.to_letter) + zeros;
  std::memcpy(to, &text, sizeof text);
  return to + kAddressWidth;
}

// The eight decimal digits of a value below 100,000,000, the first in the lowest byte. Each round splits
// every number in two at once, by a multiplication that stands for the division.
inline uint64_t eight_digits(uint32_t value) {
  const uint64_t fours = value / 10000 | uint64_t{value % 10000} << 32;
  const uint64_t hundreds = ((fours * 10486) >> 20) & 0x7f'0000'007f;
  const uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
  const uint64_t tens = ((twos * 103) >> 10) & 0x000f'000f'000f'000f;
  return (tens | (twos - tens * 10) << 8) + 0x3030'3030'3030'3030;
}

}  // namespace ptscript::print
