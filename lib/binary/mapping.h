#pragma once

#include <cstdint>
#include <string>

#include "binary/build_id.h"

namespace ptscript::binary {

// What a recording says of one mapping. Whatever it leaves out stays zero or empty.
struct Mapping {
  std::string path;  // exactly as recorded
  BuildId build_id;  // from the mmap record or from the header's table
  uint32_t device_major = 0;
  uint32_t device_minor = 0;
  uint64_t inode = 0;
  uint64_t inode_generation = 0;
  int32_t pid = 0;
  bool kernel = false;
  bool executable = true;
  bool huge_pages = false;  // MAP_HUGETLB
  bool is_listed = false;   // in the header's table of build ids
  uint64_t start = 0;
  uint64_t length = 0;
  uint64_t pgoff = 0;
};

}  // namespace ptscript::binary
