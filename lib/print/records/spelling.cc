#include "print/records/spelling.h"

#include <array>

namespace ptscript::print {
namespace {

constexpr std::string_view kNoRegister = "unknown";

std::string x86_register(unsigned number) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS"});
  if (number >= 32) return fmt::format("XMM{}", (number - 32) / 2);  // each takes two bits
  if (number >= 16 && number < 24) return fmt::format("R{}", number - 8);
  return std::string(name_at(kNames, number, kNoRegister));
}

std::string aarch64_register(unsigned number) {
  constexpr auto kNames = std::to_array<std::string_view>({"lr", "sp", "pc"});
  if (number < 30) return fmt::format("x{}", number);
  return std::string(number == 46 ? "vg" : name_at(kNames, number - 30, kNoRegister));
}

std::string arm_register(unsigned number) {
  constexpr auto kNames = std::to_array<std::string_view>({"fp", "ip", "sp", "lr", "pc"});
  return number < 11 ? fmt::format("r{}", number) : std::string(name_at(kNames, number - 11, kNoRegister));
}

}  // namespace

void append_spaced_bytes(std::string& out, Bytes bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  size_t at = out.size();
  out.append(3 * bytes.size(), ' ');
  for (const uint8_t byte : bytes) {
    out[at + 1] = kDigits[byte >> 4];
    out[at + 2] = kDigits[byte & 15];
    at += 3;
  }
}

std::string alternate_hex(uint64_t value) { return value == 0 ? "0" : fmt::format("{:#x}", value); }

std::string number_ranges(const recording::Ranges& ranges) {
  std::string text;
  for (const auto& [first, last] : ranges) {
    append(text, "{}{}", text.empty() ? "" : ",", first);
    if (last != first) append(text, "-{}", last);
  }
  return text;
}

std::string size_with_unit(uint64_t bytes) {
  std::string_view units = "BKMG";
  for (; bytes >= 2048 && units.size() > 1; bytes /= 1024) units.remove_prefix(1);
  return fmt::format("{}{}", bytes, units.front());
}

std::string register_name(const recording::Features& features, unsigned number) {
  using enum recording::Family;
  if (features.family() == kAarch64) return aarch64_register(number);
  if (features.family() == kArm) return arm_register(number);
  if (features.family() == kX86) return x86_register(number);
  return std::string(kNoRegister);
}

std::string_view branch_type_name(const recording::BranchStack::Entry& entry) {
  constexpr auto kTypes =
      std::to_array<std::string_view>({"", "COND", "UNCOND", "IND", "CALL", "IND_CALL", "RET", "SYSCALL",
                                       "SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ", "SERROR", "NO_TX"});
  constexpr auto kNewTypes = std::to_array<std::string_view>(
      {"FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1", "ARCH_2", "ARCH_3", "ARCH_4", "ARCH_5"});
  // The last of the sixteen types says that new_type holds the answer.
  return name_at(kTypes, entry.type, name_at(kNewTypes, entry.new_type));
}

std::string_view branch_speculation_name(const recording::BranchStack::Entry& entry) {
  constexpr auto kOutcomes =
      std::to_array<std::string_view>({"", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH"});
  return name_at(kOutcomes, entry.speculation);
}

}  // namespace ptscript::print
