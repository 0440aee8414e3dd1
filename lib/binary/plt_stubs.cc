#include "binary/plt_stubs.h"

#include <Zydis/Decoder.h>
#include <elf.h>

#include <array>

namespace ptscript::binary {
namespace {

// An x86 stub is `jmp *entry`, or with retpolines `mov entry, %r11`. Before that may come an endbr,
// a push of the register that a retpoline needs on i386, and in mold's stubs a move of the
// relocation's index into a register.
std::vector<Stub> find_x86_stubs(bool is_64_bit, Bytes code, uint64_t address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                   is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
  std::vector<Stub> stubs;
  uint64_t start = address;  // of the stub, if the instruction at hand proves to be in one
  for (size_t at = 0; at < code.size();) {
    ZydisDecodedInstruction instruction;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, &code[at], code.size() - at, &instruction, operands.data()))) {
      start = address + ++at;
      continue;
    }
    at += instruction.length;
    const ZydisMnemonic mnemonic = instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_ENDBR64 || mnemonic == ZYDIS_MNEMONIC_ENDBR32) continue;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER) continue;
    if (mnemonic == ZYDIS_MNEMONIC_JMP || mnemonic == ZYDIS_MNEMONIC_MOV) {
      const ZydisDecodedOperand& source = operands[mnemonic == ZYDIS_MNEMONIC_MOV ? 1 : 0];
      if (mnemonic == ZYDIS_MNEMONIC_MOV && source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) continue;
      if (source.type == ZYDIS_OPERAND_TYPE_MEMORY) {
        const auto displacement = static_cast<uint64_t>(source.mem.disp.value);
        if (source.mem.base == ZYDIS_REGISTER_RIP) stubs.push_back({start, address + at + displacement});
        if (source.mem.base == ZYDIS_REGISTER_NONE) stubs.push_back({start, displacement & UINT32_MAX});
        if (source.mem.base == ZYDIS_REGISTER_EBX) stubs.push_back({start, displacement, true});
      }
    }
    start = address + at;
  }
  return stubs;
}

// An AArch64 stub is
//     bti c                       with BTI
//     adrp x16, page of entry
//     ldr x17, [x16, rest of entry]
//     add x16, x16, rest of entry
//     autia1716                   with PAC
//     br x17
std::vector<Stub> find_aarch64_stubs(Bytes code, uint64_t address) {
  constexpr uint32_t kBtiC = 0xd503245f;
  const auto is_adrp_x16 = [](uint32_t word) { return (word & 0x9f00001f) == 0x90000010; };
  const auto is_ldr_x17_x16 = [](uint32_t word) { return (word & 0xffc003ff) == 0xf9400211; };

  std::vector<Stub> stubs;
  uint32_t before = 0;
  uint32_t adrp = 0;
  for (ByteReader words(code, "a PLT"); words.remaining() >= 4;) {
    const uint64_t adrp_address = address + words.position() - 4;
    const uint32_t word = words.u32();
    if (is_adrp_x16(adrp) && is_ldr_x17_x16(word)) {
      const uint64_t page_field = (adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3);
      const uint64_t pages = (page_field ^ 0x100000) - 0x100000;  // 21 bits, signed
      const uint64_t rest = uint64_t{word >> 10 & 0xfff} * 8;
      stubs.push_back(
          {adrp_address - (before == kBtiC ? 4 : 0), ((adrp_address >> 12) + pages) * 4096 + rest});
    }
    before = adrp;
    adrp = word;
  }
  return stubs;
}

}  // namespace

std::vector<Stub> find_stubs(uint16_t machine, Bytes code, uint64_t address) {
  if (machine == EM_X86_64 || machine == EM_386) return find_x86_stubs(machine == EM_X86_64, code, address);
  if (machine == EM_AARCH64) return find_aarch64_stubs(code, address);
  return {};
}

}  // namespace ptscript::binary
