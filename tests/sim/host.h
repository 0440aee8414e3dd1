// The simulator's dealings with the machine that it runs on.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ptscript::sim {

std::string read_file(const std::string& path);
// Makes the folders above `path` too.
void write_file(const std::string& path, std::string_view bytes);

// Replaces this process with a program from PATH.
[[noreturn]] void execute(std::vector<std::string> command);
// Runs a program from PATH, and throws an Error unless it succeeds.
void run(const std::vector<std::string>& command);

}  // namespace ptscript::sim
