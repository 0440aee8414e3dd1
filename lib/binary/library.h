#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "binary/image.h"
#include "binary/mapping.h"
#include "binary/options.h"

namespace ptscript::binary {

// An address in a mapping lies at `address - mapping.start + offset` in `image`.
struct Placement {
  const Image* image = nullptr;
  uint64_t offset = 0;
};

// The source line of the code from `start` on, up to the next.
struct RangeLine {
  uint64_t start = 0;
  std::string file;
  uint32_t line = 0;
  std::string text;
};

// Kernel code that a ksymbol record announces: a BPF program, a trampoline.
struct NamedRange {
  std::string name;
  uint64_t start = 0;
  uint64_t length = 0;
  std::vector<uint8_t> code;                      // if empty, the kernel's copied kcore serves
  std::function<std::vector<RangeLine>()> lines;  // if it has any; called at most once
};

// A function that a JIT compiler wrote or moved. It lies over the process's anonymous memory from
// `time` on, as a mapping would.
struct JitFunction {
  uint64_t time = 0;
  bool time_is_tsc = false;  // otherwise in nanoseconds, on the clock given to `perf record -k`
  uint64_t start = 0;
  uint64_t length = 0;
  Placement placement;
};

// Owns the images of one recording. Mappings of the same thing share one. Thread-safe.
class Library {
 public:
  explicit Library(Options options);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  // These two always give an image, and open nothing.
  Placement place(const Mapping& mapping);
  Placement place(NamedRange range);

  // A JIT compiler announces its jitdump file by mapping it. For such a mapping, reads the file's
  // functions, in its order. For any other, returns nothing at once.
  std::vector<JitFunction> jit_functions(const Mapping& mapping);

  // The source code of a place in an image; null if there is none to be had.
  const SourceText* source_text(const Image& image, uint64_t offset) const;

  // Every image so far, in the order of creation.
  std::vector<const Image*> images() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ptscript::binary
