// Finds the stubs in a PLT section by decoding it. Counting them does not work: linkers differ in
// the size of the header, the size of a stub, and the order of stubs and relocations.
#pragma once

#include <cstdint>
#include <vector>

#include "base/byte_reader.h"

namespace ptscript::binary {

// Instructions that fetch a target from the GOT. Those in a PLT's header look the same.
struct Stub {
  uint64_t address = 0;
  uint64_t got_entry = 0;
  bool relative_to_got = false;  // position-independent i386 code holds the GOT's address in %ebx
};

// In order of address. Knows x86-64, i386 and AArch64, and finds nothing for another machine.
std::vector<Stub> find_stubs(uint16_t machine, Bytes code, uint64_t address);

}  // namespace ptscript::binary
