// Call frame information is a table with a row for each instruction. A row says how to find the CFA, which
// is the stack pointer as it was before the call, and where each of the caller's registers is kept. The table
// is stored as a program that changes one row into the next.
//
// On AArch64 a row also says whether the return address is signed. The pseudo-register RA_SIGN_STATE of Arm's
// DWARF ABI (aadwarf64) holds that. libdw 0.188 knows only the oldest of its three instructions, which is why
// the program is run here.
#pragma once

#include <cstdint>
#include <vector>

#include "unwind/entries.h"

namespace ptscript::unwind {

struct Rule {
  enum class Kind : uint8_t {
    kNone,  // the ABI decides
    kUndefined,
    kSame,
    kAtOffset,  // from the CFA
    kIsOffset,
    kInRegister,  // plus `offset`
    kAtExpression,
    kIsExpression,
  };
  Kind kind = Kind::kNone;
  uint64_t source = 0;  // a register
  uint64_t offset = 0;
  Bytes expression;
};

struct Signing {
  enum class State : uint8_t { kUnsigned, kWithSp, kWithSpAndPc };
  State state = State::kUnsigned;
  uint64_t address = 0;  // of the instruction that signed with the PC; 0 if it is not known

  // For a value of RA_SIGN_STATE.
  static State state_of(uint64_t value);
};

struct Row {
  Rule cfa;
  std::vector<std::pair<uint8_t, Rule>> registers;  // those that have a rule
  uint64_t return_register = 0;
  bool is_signal_frame = false;
  Signing signing;
  Rule signing_rule;  // if an ordinary rule gives RA_SIGN_STATE
};

// Throws an Error if the program is damaged.
Row row_at(const Entry& entry, uint64_t address, const Abi& abi, std::endian order);

}  // namespace ptscript::unwind
