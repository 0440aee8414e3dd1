#include "packet_writer.h"

#include <algorithm>

#include "base/error.h"

namespace ptscript::sim {

PacketWriter::PacketWriter() : encoder_(nullptr, pt_free_encoder) {
  const pt_config config{.size = sizeof config, .begin = scratch_.begin(), .end = scratch_.end()};
  encoder_.reset(pt_alloc_encoder(&config));
  if (!encoder_) fail("libipt has no encoder");
}

void PacketWriter::keep_last(uint64_t size) {
  const uint64_t dropped = bytes_.size() - std::min<uint64_t>(size, bytes_.size());
  bytes_.erase(0, dropped);
  start_ += dropped;
}

void PacketWriter::put(const pt_packet& packet) {
  pt_enc_sync_set(encoder_.get(), 0);
  const int size = pt_enc_next(encoder_.get(), &packet);
  if (size < 0) fail("libipt cannot encode the packet: {}", pt_errstr(pt_errcode(size)));
  bytes_.append(reinterpret_cast<const char*>(scratch_.data()), size);
  // Hardware sends the first address after either in full, even a low one.
  if (packet.type == ppt_psb || packet.type == ppt_ovf) last_ip_.reset();
}

pt_ip_compression PacketWriter::shortest_form(uint64_t address) const {
  if (last_ip_ && address >> 16 == *last_ip_ >> 16) return pt_ipc_update_16;
  if (last_ip_ && address >> 32 == *last_ip_ >> 32) return pt_ipc_update_32;
  return uint64_t(int64_t(address << 16) >> 16) == address ? pt_ipc_sext_48 : pt_ipc_full;
}

void PacketWriter::ip(pt_packet_type type, std::optional<uint64_t> address,
                      std::optional<pt_ip_compression> form) {
  if (!address) return put({.type = type, .payload = {.ip = {pt_ipc_suppressed, 0}}});
  put({.type = type, .payload = {.ip = {form.value_or(shortest_form(*address)), *address}}});
  last_ip_ = address;
}

void PacketWriter::tnt(uint64_t bits, uint8_t count, bool long_form) {
  put({.type = long_form ? ppt_tnt_64 : ppt_tnt_8, .payload = {.tnt = {count, bits}}});
}

void PacketWriter::mode_exec(unsigned bits, bool interrupts_enabled) {
  const pt_exec_mode mode = bits == 64 ? ptem_64bit : bits == 32 ? ptem_32bit : ptem_16bit;
  put({.type = ppt_mode, .payload = {.mode = {pt_mol_exec, {.exec = pt_set_exec_mode(mode)}}}});
  if (interrupts_enabled) bytes_.back() |= 1 << 2;  // came with Event Trace, after libipt 2.0
}

void PacketWriter::mode_tsx(bool in_transaction, bool aborted) {
  put({.type = ppt_mode, .payload = {.mode = {pt_mol_tsx, {.tsx = {in_transaction, aborted}}}}});
}

}  // namespace ptscript::sim
