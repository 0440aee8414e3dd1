#pragma once

#include <optional>
#include <string>
#include <vector>

#include "binary/member_access.h"

namespace ptscript::binary {

class ElfFile;

// The functions of a BPF object file, with their source lines and CO-RE member accesses.
class BpfObject {
 public:
  // Its text is not yet `printable`.
  struct Line {
    std::string_view file, text;
    uint32_t number = 0, column = 0;
  };
  struct Access {
    Line line;
    std::string_view indexes;
    MemberAccess member;
  };
  struct Function {
    std::string_view name;
    std::vector<Line> lines;
    std::vector<Access> accesses;  // in the order of the code
  };

  // Throws an Error that says what the file lacks.
  explicit BpfObject(const std::string& path);
  BpfObject(const BpfObject&) = delete;
  BpfObject& operator=(const BpfObject&) = delete;

  // In the order of the file.
  const std::vector<Function>& functions() const { return functions_; }

 private:
  void read_extension(ByteReader reader, const ElfFile& file);

  std::optional<Btf> types_;
  std::vector<Function> functions_;
};

}  // namespace ptscript::binary
