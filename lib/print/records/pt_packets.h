// Intel PT packets as -D lists them.
#pragma once

#include <functional>
#include <string>

#include "trace/packet.h"

namespace ptscript::print {

// Its name and operands: "TIP 0x401000".
void append_packet(std::string& out, const trace::Packet& packet);

// The text is some 40 times the size of `data`, so `drain` is called now and then to empty `out`.
void dump_pt_packets(std::string& out, Bytes data, const std::function<void(std::string&)>& drain);

}  // namespace ptscript::print
