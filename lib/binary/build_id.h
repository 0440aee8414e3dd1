#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/byte_reader.h"

namespace ptscript::binary {

// The bytes of a GNU build-id note. Empty when there is none.
class BuildId {
 public:
  BuildId() = default;
  // Bytes that are all zero stand for no id.
  explicit BuildId(Bytes bytes);

  bool empty() const { return bytes_.empty(); }
  Bytes bytes() const { return bytes_; }
  std::string hex() const;

  // Whether this id, from a recording, names the file whose id is `actual`. A recording has room
  // for 20 bytes: it cuts a longer id, and an older one pads a shorter id with zeros.
  bool names(const BuildId& actual) const;
  // The ways in which the id may be spelled in a path: as it is, then without its padding.
  std::vector<std::string> spellings() const;

 private:
  std::vector<uint8_t> bytes_;
};

}  // namespace ptscript::binary
