#pragma once

#include <string>
#include <string_view>

namespace ptscript::report {

// A JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

}  // namespace ptscript::report
