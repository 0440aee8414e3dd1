// A JIT compiler appends a record to jit-PID.dump for each function that it writes or moves, with the
// time, the address, the name and the code. The format is specified in the kernel's
// tools/perf/Documentation/jitdump-specification.txt. `perf inject --jit` turns each function into an
// ELF file and a mapping; reading the dump directly saves that step.
#pragma once

#include <memory>
#include <vector>

#include "binary/finder.h"
#include "binary/image.h"
#include "binary/library.h"

namespace ptscript::binary {

bool is_jitdump(const Mapping& mapping);

struct Jitdump {
  std::vector<std::unique_ptr<Image>> images;
  std::vector<JitFunction> functions;
};

// A missing or damaged file costs a note, and the records that cannot be read.
Jitdump read_jitdump(const Mapping& mapping, const Finder& finder);

}  // namespace ptscript::binary
