#pragma once

#include <dwarf.h>

#include "base/byte_reader.h"

namespace ptscript::binary {

// A number in the form that the low half of a DW_EH_PE encoding names. What it is relative to, which the
// high half says, is for the caller to add. Throws an Error if the form is unknown or the bytes fall short.
inline uint64_t read_encoded(ByteReader& reader, uint8_t encoding, unsigned word_size) {
  switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
      return word_size == 8 ? reader.u64() : reader.u32();
    case DW_EH_PE_uleb128:
      return reader.uleb128();
    case DW_EH_PE_sleb128:
      return reader.sleb128();
    case DW_EH_PE_udata2:
      return reader.u16();
    case DW_EH_PE_sdata2:
      return reader.read<int16_t>();
    case DW_EH_PE_udata4:
      return reader.u32();
    case DW_EH_PE_sdata4:
      return reader.i32();
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return reader.u64();
    default:
      fail("an address has the unknown encoding {:#x}", encoding);
  }
}

}  // namespace ptscript::binary
