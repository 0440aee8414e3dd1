#pragma once

#include <cstdint>
#include <string>

namespace ptscript::binary {

// A USDT probe site. The text is printable; the addresses allow for a moved .stapsdt.base.
struct Probe {
  std::string provider;
  std::string name;
  std::string arguments;   // as the assembler saw them: "-4@%edi 8@%rsi"
  uint64_t offset = 0;     // of the nop, in the image
  uint64_t address = 0;    // of the nop, as an ELF virtual address
  uint64_t semaphore = 0;  // an ELF virtual address, or 0 for none
};

}  // namespace ptscript::binary
