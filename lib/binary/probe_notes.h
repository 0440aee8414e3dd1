#pragma once

#include <vector>

#include "binary/elf_file.h"
#include "binary/layout.h"
#include "binary/probe.h"

namespace ptscript::binary {

// The probes in .note.stapsdt, in order of offset.
std::vector<Probe> read_probes(const ElfFile& file, const Layout& layout);

}  // namespace ptscript::binary
