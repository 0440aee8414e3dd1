// Places in source code. Their text is printable, and lives as long as the image that gave it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ptscript::binary {

struct SourceLine {
  std::string_view file;  // the path that --full-source-path prints; empty if unknown
  uint32_t line = 0;
  uint32_t discriminator = 0;
  std::string_view directory;  // where the compiler ran, from which a relative `file` starts
  std::string_view text;       // of the line, if the recording has it; this alone is not printable
};

// A line of a source file. It keeps its address, which may serve as a key.
struct SourceText {
  uint32_t line = 0;
  std::string text;
};

// One of the functions that hold an instruction, inlined into each other.
struct SourceFrame {
  std::string_view function;  // demangled; empty if unknown
  SourceLine at;              // the instruction, or the call of the next frame inwards
  bool inlined = false;
};

// The code from `start` up to `end`, both offsets in the image, came from one line. A line whose
// code was merged into the next has an empty range.
struct LineRange {
  uint64_t start = 0;
  uint64_t end = 0;
  SourceLine at;
  bool is_statement = false;
};

}  // namespace ptscript::binary
