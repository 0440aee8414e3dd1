// Intel PT packets as -D lists them.
#pragma once

#include <functional>
#include <string>

#include "base/byte_reader.h"

namespace ptscript::print {

// The text is some 40 times the size of `data`, so `drain` is called now and then to empty `out`.
void dump_pt_packets(std::string& out, Bytes data, const std::function<void(std::string&)>& drain);

}  // namespace ptscript::print
