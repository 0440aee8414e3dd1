#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/byte_reader.h"
#include "code/branch_flags.h"

namespace ptscript::code {

inline constexpr size_t kMaxInstructionSize = 15;

enum class Mode : uint8_t { k16, k32, k64 };

// How control leaves an instruction, told apart by what the trace must supply.
enum class Exit : uint8_t {
  kConditional,   // a TNT bit
  kJump,          // nothing
  kCall,          // nothing
  kReturn,        // a TNT bit if it goes back to the last call, or else a TIP
  kIndirectCall,  // a TIP
  kIndirect,      // a TIP: indirect jumps and all far transfers, none of which can be compressed
  kPtwriteJump,   // nothing: the jump that opens perf's emulation of PTWRITE
  kNone,          // it is no branch
  kInto,          // a TIP if it traps, and otherwise nothing
  kUnreadable,    // there is no instruction
};

struct Operation {
  int32_t displacement = 0;  // of a direct branch's target, from the end of the instruction
  Flags flags = 0;
  uint8_t size = 0;
  Exit exit = Exit::kNone;
};

// The instruction that `bytes` begin with; nothing if it is invalid or incomplete.
std::optional<Operation> decode(Bytes bytes, Mode mode);

// The same, but an invalid use of a valid opcode passes for an instruction, as it does in perf.
std::optional<Operation> decode_leniently(Bytes bytes, Mode mode);

// The same instruction in AT&T syntax, as it reads at `address`.
std::string disassemble(Bytes bytes, Mode mode, uint64_t address);

// Whether that text depends on the address.
bool is_relative(Bytes bytes, Mode mode);

}  // namespace ptscript::code
