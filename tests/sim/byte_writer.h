#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace ptscript::sim {

// Lays out values one after another, in the byte order of x86 and with no padding of its own.
class ByteWriter {
 public:
  const std::string& bytes() const { return bytes_; }
  uint64_t size() const { return bytes_.size(); }

  template <class... T>
  ByteWriter& put(const T&... values) {
    static_assert((std::is_trivially_copyable_v<T> && ...));
    (bytes_.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
    return *this;
  }
  ByteWriter& raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }
  ByteWriter& raw(const ByteWriter& other) { return raw(other.bytes_); }
  ByteWriter& zeros(size_t count) {
    bytes_.append(count, '\0');
    return *this;
  }
  ByteWriter& align(size_t alignment) { return zeros(-size() % alignment); }

  // Text, then at least one NUL, in a field whose size is a multiple of `alignment`.
  ByteWriter& padded(std::string_view text, size_t alignment = 8) {
    return raw(text).zeros(alignment - text.size() % alignment);
  }
  // A string as the features of a perf.data hold it.
  ByteWriter& counted(std::string_view text) {
    constexpr size_t kAlignment = 64;
    return put(uint32_t(text.size() + kAlignment - text.size() % kAlignment)).padded(text, kAlignment);
  }

 private:
  std::string bytes_;
};

}  // namespace ptscript::sim
