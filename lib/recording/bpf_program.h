#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/byte_reader.h"

namespace ptscript::recording {

// The kernel's bpf_prog_info, with the arrays that it points to.
struct BpfProgram {
  struct Function {
    uint64_t address = 0;
    uint32_t size = 0;     // the functions' code lies end to end in jited_code
    uint32_t type_id = 0;  // of its BTF_KIND_FUNC; 0 without BTF
    std::array<uint8_t, 8> tag{};
  };
  // bpf_line_info. The two offsets are into the strings of the program's BTF.
  struct Line {
    uint64_t address = 0;  // in the JITed code
    uint32_t instruction = 0, file_name_offset = 0, text_offset = 0, line = 0, column = 0;
  };
  uint32_t id = 0, type = 0, btf_id = 0;
  std::array<uint8_t, 8> tag{};
  std::string name;
  std::vector<uint8_t> jited_code, translated_code;
  std::vector<Function> functions;
  std::vector<Line> lines;
};

// Consumes one entry of the BPF_PROG_INFO feature.
BpfProgram read_bpf_program(ByteReader& reader);

// The kernel's name for each of its functions: "bpf_prog_TAG_NAME". `btf` is the program's, or empty.
std::vector<std::string> function_names(const BpfProgram& program, Bytes btf);

}  // namespace ptscript::recording
