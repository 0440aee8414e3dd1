#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/error.h"

namespace ptscript {

using Bytes = std::span<const uint8_t>;

// The one cursor over bytes that came from a file. Reading past the end throws an Error that names
// `what`, which must outlive the reader.
class ByteReader {
 public:
  ByteReader(Bytes bytes, std::string_view what, std::endian order = std::endian::little)
      : bytes_(bytes), what_(what), order_(order) {}

  size_t position() const { return position_; }
  size_t remaining() const { return bytes_.size() - position_; }
  bool at_end() const { return remaining() == 0; }
  std::endian order() const { return order_; }

  Bytes bytes(uint64_t size) {
    if (size > remaining()) fail_short(what_, size, remaining());
    position_ += size;
    return bytes_.subspan(position_ - size, size);
  }
  void skip(uint64_t size) { bytes(size); }

  // The bytes of `count` items, safe from overflow in the product.
  Bytes array(uint64_t count, size_t item_size) {
    if (item_size != 0 && count > remaining() / item_size) fail_few(what_, count, remaining());
    return bytes(count * item_size);
  }

  // A reader of the next `size` bytes alone.
  ByteReader part(uint64_t size) { return {bytes(size), what_, order_}; }

  template <std::integral T>
  T read() {
    std::make_unsigned_t<T> value = 0;
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    if (order_ != std::endian::native) value = std::byteswap(value);
    return static_cast<T>(value);
  }
  uint8_t u8() { return read<uint8_t>(); }
  uint16_t u16() { return read<uint16_t>(); }
  uint32_t u32() { return read<uint32_t>(); }
  uint64_t u64() { return read<uint64_t>(); }
  int32_t i32() { return read<int32_t>(); }

  // DWARF's numbers of variable length. Bits beyond the 64th are dropped.
  uint64_t uleb128() { return leb128(false); }
  int64_t sleb128() { return static_cast<int64_t>(leb128(true)); }

  // The text in a field of `size` bytes, up to its first NUL.
  std::string_view text(uint64_t size) {
    const std::string_view field(reinterpret_cast<const char*>(bytes(size).data()), size);
    return field.substr(0, field.find('\0'));
  }

  // Text that ends in a NUL, which is consumed too.
  std::string_view c_string() {
    const Bytes rest = bytes_.subspan(position_);
    return text(std::find(rest.begin(), rest.end(), 0) - rest.begin() + 1);
  }

 private:
  // They take copies, so that a reader can live in registers.
  [[noreturn, gnu::cold, gnu::noinline]] static void fail_short(std::string_view what, uint64_t size,
                                                                size_t left) {
    fail("{} is cut short: {} bytes wanted, {} left", what, size, left);
  }
  [[noreturn, gnu::cold, gnu::noinline]] static void fail_few(std::string_view what, uint64_t count,
                                                              size_t left) {
    fail("{} is cut short: {} items wanted, {} bytes left", what, count, left);
  }

  uint64_t leb128(bool is_signed) {
    uint64_t value = 0;
    for (uint64_t shift = 0;; shift += 7) {
      const uint8_t byte = u8();
      if (shift < 64) value |= uint64_t{byte & 0x7fU} << shift;
      if (byte >= 0x80) continue;
      return is_signed && byte >= 0x40 && shift + 7 < 64 ? value | ~uint64_t{0} << (shift + 7) : value;
    }
  }

  Bytes bytes_;
  std::string_view what_;
  std::endian order_;
  size_t position_ = 0;
};

}  // namespace ptscript
