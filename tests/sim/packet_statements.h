#pragma once

#include <string_view>

#include "arguments.h"
#include "packet_writer.h"

namespace ptscript::sim {

// One buffer of a scenario.
struct PacketStream {
  PacketWriter packets;
  size_t item_size = 8;  // of the BIPs in the current block
};

// Writes the packet that a scenario calls `name`. False if there is none.
bool write_packet(std::string_view name, Arguments& arguments, PacketStream& stream);

}  // namespace ptscript::sim
