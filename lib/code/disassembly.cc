// Zydis 4.0 writes AT&T operands well, but keeps Intel's mnemonics, gives them a size suffix by rules of its
// own, and leaves out the star of an indirect branch. This mends its text into one that GNU as turns back
// into the same instruction.
#include "code/disassembly.h"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

namespace ptscript::code {
namespace {

using Operands = std::span<const ZydisDecodedOperand>;

struct Renaming {
  ZydisMnemonic mnemonic;
  std::string_view name;
};
constexpr std::array kRenamings = {
    Renaming{ZYDIS_MNEMONIC_CBW, "cbtw"},      Renaming{ZYDIS_MNEMONIC_CWDE, "cwtl"},
    Renaming{ZYDIS_MNEMONIC_CDQE, "cltq"},     Renaming{ZYDIS_MNEMONIC_CWD, "cwtd"},
    Renaming{ZYDIS_MNEMONIC_CDQ, "cltd"},      Renaming{ZYDIS_MNEMONIC_CQO, "cqto"},
    Renaming{ZYDIS_MNEMONIC_IRET, "iretw"},    Renaming{ZYDIS_MNEMONIC_IRETD, "iretl"},
    Renaming{ZYDIS_MNEMONIC_PUSHF, "pushfw"},  Renaming{ZYDIS_MNEMONIC_POPF, "popfw"},
    Renaming{ZYDIS_MNEMONIC_PUSHFD, "pushfl"}, Renaming{ZYDIS_MNEMONIC_POPFD, "popfl"},
    Renaming{ZYDIS_MNEMONIC_PUSHAD, "pushal"}, Renaming{ZYDIS_MNEMONIC_POPAD, "popal"},
};

// Those that work on memory of more than one size, and may have no register to tell which.
constexpr std::array kSizedCategories = {
    ZYDIS_CATEGORY_BINARY,  ZYDIS_CATEGORY_LOGICAL,  ZYDIS_CATEGORY_SHIFT,   ZYDIS_CATEGORY_ROTATE,
    ZYDIS_CATEGORY_BITBYTE, ZYDIS_CATEGORY_DATAXFER, ZYDIS_CATEGORY_WIDENOP, ZYDIS_CATEGORY_NOP,
    ZYDIS_CATEGORY_PUSH,    ZYDIS_CATEGORY_POP,      ZYDIS_CATEGORY_PT};

char suffix_of(unsigned bits) { return bits == 8 ? 'b' : bits == 16 ? 'w' : bits == 32 ? 'l' : 'q'; }

bool is_memory(const ZydisDecodedOperand& operand) { return operand.type == ZYDIS_OPERAND_TYPE_MEMORY; }

std::string x87_name(std::string name, const ZydisDecodedInstruction& instruction, Operands operands) {
  const auto memory = std::ranges::find_if(operands, is_memory);
  if (memory == operands.end()) {
    // AT&T's assembler swapped these with their reversed forms where the result is not %st, and so do all
    // others.
    if ((instruction.opcode != 0xdc && instruction.opcode != 0xde) ||
        !(name.starts_with("fsub") || name.starts_with("fdiv"))) {
      return name;
    }
    return name[4] == 'r' ? name.erase(4, 1) : name.insert(4, "r");
  }
  if (name.starts_with("fi")) return name + (memory->size == 16 ? "s" : memory->size == 32 ? "l" : "ll");
  if (name.starts_with("fb")) return name;
  return name + (memory->size == 32 ? "s" : memory->size == 64 ? "l" : memory->size == 80 ? "t" : "");
}

std::string mnemonic_of(const ZydisDecodedInstruction& instruction, Operands operands) {
  const auto* renaming = std::ranges::find(kRenamings, instruction.mnemonic, &Renaming::mnemonic);
  if (renaming != kRenamings.end()) return std::string(renaming->name);
  std::string name = ZydisMnemonicGetString(instruction.mnemonic);
  const ZydisInstructionCategory category = instruction.meta.category;
  if (name.starts_with("movzx") || name.starts_with("movsx"))
    return operands[0].size > operands[1].size
               ? name.substr(0, 4) + suffix_of(operands[1].size) + suffix_of(operands[0].size)
               : name;
  if (category == ZYDIS_CATEGORY_STRINGOP || category == ZYDIS_CATEGORY_IOSTRINGOP) {
    if (name.back() == 'd') name.back() = 'l';
    return name;
  }
  if (instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
    return "l" + name + (instruction.raw.rex.W != 0 ? "q" : "");
  if (name == "sysret" || name == "sysexit") return name + (instruction.raw.rex.W != 0 ? 'q' : 'l');
  if (category == ZYDIS_CATEGORY_X87_ALU || name == "fisttp") return x87_name(name, instruction, operands);

  const auto memory = std::ranges::find_if(operands, is_memory);
  if (memory == operands.end()) return name;
  if (name.contains("si2s") || name == "crc32") return name + suffix_of(memory->size);
  // A conversion to narrower elements fills an XMM register from either of two sizes.
  if (name.starts_with("vcvt") && operands[0].size <= 128 && instruction.avx.broadcast.mode == 0 &&
      (name.contains("pd2") || name.ends_with("qq2ps")) && !name.ends_with("qq")) {
    return name + (memory->size == 128 ? 'x' : 'y');
  }
  const bool shifts = category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE;
  const bool told = std::ranges::any_of(operands, [&](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && !(shifts && operand.reg.value == ZYDIS_REGISTER_CL);
  });
  return !told && std::ranges::contains(kSizedCategories, category) ? name + suffix_of(memory->size) : name;
}

ZydisFormatter make_formatter() {
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
  for (const auto padding : {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
                             ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
    ZydisFormatterSetProperty(&formatter, padding, ZYDIS_PADDING_DISABLED);
  }
  return formatter;
}

}  // namespace

std::optional<std::string> att_syntax(const ZydisDecodedInstruction& instruction, Operands operands,
                                      uint64_t address) {
  static const ZydisFormatter kFormatter = make_formatter();
  // The register of a long NOP is only a part of its encoding.
  operands = operands.first(instruction.mnemonic == ZYDIS_MNEMONIC_NOP
                                ? std::min<size_t>(instruction.operand_count_visible, 1)
                                : instruction.operand_count_visible);
  ZydisDecodedInstruction shown = instruction;
  shown.operand_count_visible = operands.size();
  std::array<char, 256> buffer{};
  if (ZYAN_FAILED(ZydisFormatterFormatInstruction(&kFormatter, &shown, operands.data(), operands.size(),
                                                  buffer.data(), buffer.size(), address, nullptr))) {
    return std::nullopt;
  }
  std::string text = buffer.data();
  // The mnemonic is the last word before the operands, none of which begins with a letter.
  size_t start = 0;
  for (size_t space = 0; (space = text.find(' ', start)) != std::string::npos && text[space + 1] >= 'a' &&
                         text[space + 1] <= 'z';)
    start = space + 1;
  const size_t end = std::min(text.find(' ', start), text.size());
  const bool indirect =
      (instruction.mnemonic == ZYDIS_MNEMONIC_CALL || instruction.mnemonic == ZYDIS_MNEMONIC_JMP) &&
      (is_memory(operands[0]) || operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER);
  if (indirect && text[end + 1] != '*') text.insert(end + 1, "*");
  for (size_t at = 0; (at = text.find("%st", at)) != std::string::npos; at++)
    text.insert(at + 4, ")").insert(at + 3, "(");
  // ENTER alone keeps Intel's order.
  if (const size_t comma = text.find(", "); instruction.mnemonic == ZYDIS_MNEMONIC_ENTER)
    text = text.substr(0, end + 1) + text.substr(comma + 2) + ", " + text.substr(end + 1, comma - end - 1);
  return text.replace(start, end - start, mnemonic_of(instruction, operands));
}

}  // namespace ptscript::code
