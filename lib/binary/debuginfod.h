#pragma once

#include <cstdint>
#include <string>

namespace ptscript::binary {

enum class FileRole : uint8_t { code, debug_info };

// Whether DEBUGINFOD_URLS names a server.
bool has_debuginfod();

// The path of a copy from the servers in DEBUGINFOD_URLS. Empty if there is none, or no server.
std::string ask_debuginfod(const std::string& build_id, FileRole role);

}  // namespace ptscript::binary
