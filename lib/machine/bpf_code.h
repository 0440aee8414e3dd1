#pragma once

#include <map>

#include "binary/library.h"
#include "recording/features.h"

namespace ptscript::machine {

// The JITed code and the source lines that a recording has of BPF programs.
class BpfCode {
 public:
  // The features must outlive this, and all that it makes.
  explicit BpfCode(const recording::Features& features);

  // Fills in the code and the lines, if the range is a function of a recorded program.
  void complete(binary::NamedRange& range) const;
  // The functions of a program, with their names and places alone.
  std::vector<binary::NamedRange> functions_of(const recording::BpfProgram& program) const;

 private:
  struct Function {
    const recording::BpfProgram* program;
    const recording::BpfProgram::Function* function;
    Bytes code;
  };

  const recording::Features& features_;
  std::multimap<uint64_t, Function> by_address_;  // which a later program may use again
};

}  // namespace ptscript::machine
