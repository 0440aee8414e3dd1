// libipt's own decoders, run on a bare trace: a second opinion on the walk, and a yardstick for speed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "elf_file.h"

namespace ptscript::sim {

// Keeps one thread's trace as `path`, and beside it the mappings of its code.
void save_bare_trace(const std::string& path, std::string_view trace, const std::vector<Mapping>& mappings);

// Prints the address of each instruction that ran, by libipt's instruction decoder.
void print_instructions(const std::string& path);
// Prints only their number, by its block decoder, which is the faster one.
void count_instructions(const std::string& path);

}  // namespace ptscript::sim
