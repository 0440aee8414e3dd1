// The part of code::disassemble that spells an instruction.
#pragma once

#include <Zydis/Zydis.h>

#include <optional>
#include <span>
#include <string>

namespace ptscript::code {

std::optional<std::string> att_syntax(const ZydisDecodedInstruction& instruction,
                                      std::span<const ZydisDecodedOperand> operands, uint64_t address);

}  // namespace ptscript::code
