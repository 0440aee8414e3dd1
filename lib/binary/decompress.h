#pragma once

#include <cstdint>
#include <vector>

#include "base/byte_reader.h"

namespace ptscript::binary {

// Whether bytes that start so are in one of the formats of kernel modules: xz, gzip or zstd.
bool is_compressed(Bytes start);

// Throws an Error if the data is damaged, or holds more than 1 GiB or far more than its size justifies.
std::vector<uint8_t> decompress(Bytes packed);

}  // namespace ptscript::binary
