#include "binary/decompress.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace ptscript::binary {
namespace {

constexpr size_t kLargest = 1 << 30;

// Each of these returns the size of the data, or nothing if it does not fit `into`.

std::optional<size_t> unpack_xz(Bytes packed, std::span<uint8_t> into) {
  uint64_t memory_limit = kLargest;
  size_t consumed = 0;
  size_t size = 0;
  const lzma_ret status = lzma_stream_buffer_decode(&memory_limit, 0, nullptr, packed.data(), &consumed,
                                                    packed.size(), into.data(), &size, into.size());
  if (status == LZMA_BUF_ERROR) return {};
  if (status != LZMA_OK) fail("its xz data is damaged");
  return size;
}

std::optional<size_t> unpack_gzip(Bytes packed, std::span<uint8_t> into) {
  z_stream stream{.next_in = packed.data(),
                  .avail_in = static_cast<uInt>(packed.size()),
                  .next_out = into.data(),
                  .avail_out = static_cast<uInt>(into.size())};
  constexpr int kGzipHeader = 16;
  inflateInit2(&stream, MAX_WBITS + kGzipHeader);
  const int status = inflate(&stream, Z_FINISH);
  inflateEnd(&stream);
  if (status == Z_STREAM_END) return stream.total_out;
  if (stream.avail_out != 0) fail("its gzip data is damaged");
  return {};
}

std::optional<size_t> unpack_zstd(Bytes packed, std::span<uint8_t> into) {
  const size_t size = ZSTD_decompress(into.data(), into.size(), packed.data(), packed.size());
  if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) return {};
  if (ZSTD_isError(size) != 0) fail("its zstd data is damaged");
  return size;
}

struct Format {
  std::string_view magic;
  std::optional<size_t> (*unpack)(Bytes, std::span<uint8_t>);
};
constexpr Format kFormats[] = {
    {"\xfd\x37\x7a\x58", unpack_xz},
    {"\x1f\x8b\x08", unpack_gzip},
    {"\x28\xb5\x2f\xfd", unpack_zstd},
};

const Format* format_of(Bytes bytes) {
  const std::string_view text = text_of(bytes);
  for (const Format& format : kFormats) {
    if (text.starts_with(format.magic)) return &format;
  }
  return nullptr;
}

}  // namespace

bool is_compressed(Bytes start) { return format_of(start) != nullptr; }

std::vector<uint8_t> decompress(Bytes packed) {
  const Format* format = format_of(packed);
  if (format == nullptr) fail("it is compressed in no known format");
  for (size_t room = 8 * packed.size();; room *= 4) {
    std::vector<uint8_t> bytes(std::min(room, kLargest));
    if (const std::optional<size_t> size = format->unpack(packed, bytes)) {
      bytes.resize(*size);
      return bytes;
    }
    if (room >= kLargest) fail("it unpacks to more than 1 GiB");
  }
}

}  // namespace ptscript::binary
