#pragma once

#include <cstdint>
#include <vector>

#include "base/byte_reader.h"

namespace ptscript::binary {

// Whether bytes that start so are in one of the formats of kernel modules: xz, gzip or zstd.
bool is_compressed(Bytes start);

// Throws an Error if the data is damaged, or holds more than 1 GiB or far more than its size justifies.
std::vector<uint8_t> decompress(Bytes packed);

// For what follows the header of a compressed ELF section, which gives `type` and `size`. Throws likewise,
// but has no limit of 1 GiB.
std::vector<uint8_t> decompress_section(Bytes packed, uint32_t type, uint64_t size);

}  // namespace ptscript::binary
