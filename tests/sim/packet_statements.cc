#include "packet_statements.h"

#include <array>
#include <map>

#include "base/error.h"
#include "byte_writer.h"

namespace ptscript::sim {
namespace {

using Payload = decltype(pt_packet::payload);
constexpr uint8_t kExtended = 0x02;  // the first byte of a two-byte opcode
constexpr uint8_t kFupFollows = 0x80;

template <pt_packet_type kType>
void bare(Arguments& /*arguments*/, PacketStream& stream) {
  stream.packets.put({.type = kType});
}

template <pt_packet_type kType>
void with_ip(Arguments& arguments, PacketStream& stream) {
  constexpr std::array<std::optional<pt_ip_compression>, 6> kForms = {
      std::nullopt, pt_ipc_update_16, pt_ipc_update_32, pt_ipc_sext_48, pt_ipc_update_48, pt_ipc_full};
  const auto form = kForms[arguments.choice("form", {"shortest", "16", "32", "sext48", "48", "64"})];
  stream.packets.ip(kType, arguments.empty() ? std::nullopt : std::optional(arguments.next_number()), form);
}

void tnt(Arguments& arguments, PacketStream& stream) {
  const bool long_form = arguments.flag("long");
  const std::string outcomes = arguments.next();
  if (outcomes.find_first_not_of("tn") != std::string::npos) fail("a TNT holds only t and n");
  uint64_t bits = 0;
  for (const char outcome : outcomes) bits = bits << 1 | uint64_t{outcome == 't'};
  stream.packets.tnt(bits, outcomes.size(), long_form || outcomes.size() > 6);
}

void mode_exec(Arguments& arguments, PacketStream& stream) {
  const bool interrupts_enabled = arguments.flag("if");
  stream.packets.mode_exec(arguments.next_number(), interrupts_enabled);
}

void mode_tsx(Arguments& arguments, PacketStream& stream) {
  const bool begins = arguments.flag("begin"), aborts = arguments.flag("abort");
  if (!begins && !aborts && !arguments.flag("commit")) fail("mode.tsx wants begin, commit or abort");
  stream.packets.mode_tsx(begins, aborts);
}

void put(PacketStream& stream, pt_packet_type type, const Payload& payload) {
  stream.packets.put({.type = type, .payload = payload});
}

void pip(Arguments& arguments, PacketStream& stream) {
  const bool non_root = arguments.flag("nr");
  put(stream, ppt_pip, {.pip = {arguments.next_number(), non_root}});
}

void pwrx(Arguments& arguments, PacketStream& stream) {
  const bool interrupt = arguments.flag("interrupt"), store = arguments.flag("store"),
             hw = arguments.flag("hw");
  put(stream, ppt_pwrx,
      {.pwrx = {uint8_t(arguments.next_number()), uint8_t(arguments.next_number()), interrupt, store, hw}});
}

void ptw(Arguments& arguments, PacketStream& stream) {
  const bool fup_follows = arguments.flag("ip");
  const auto size_code = uint8_t(arguments.choice("size", {"4", "8"}));
  put(stream, ppt_ptw, {.ptw = {arguments.next_number(), size_code, fup_follows}});
}

// libipt 2.0 lacks the packets below, but for PWRE, whose HW bit it puts in the wrong place.

template <class... Fields>
void extended(PacketStream& stream, uint8_t opcode, Fields... fields) {
  stream.packets.raw(ByteWriter().put(kExtended, opcode, fields...).bytes());
}

void pwre(Arguments& arguments, PacketStream& stream) {
  const uint8_t hw = arguments.flag("hw") ? 0x80 : 0;
  const uint64_t state = arguments.next_number();
  extended(stream, 0x22, hw, uint8_t(state << 4 | arguments.next_number(0)));
}

void bbp(Arguments& arguments, PacketStream& stream) {
  const bool narrow = arguments.choice("size", {"8", "4"}) == 1;
  stream.item_size = narrow ? 4 : 8;
  extended(stream, 0x63, uint8_t((narrow ? 0x80 : 0) | arguments.next_number()));
}

void bip(Arguments& arguments, PacketStream& stream) {
  const auto header = uint8_t(arguments.next_number() << 3 | 0b100);
  stream.packets.raw(
      ByteWriter().put(header, arguments.next_number()).bytes().substr(0, 1 + stream.item_size));
}

void bep(Arguments& arguments, PacketStream& stream) {
  extended(stream, arguments.flag("ip") ? 0x33 | kFupFollows : 0x33);
}

void cfe(Arguments& arguments, PacketStream& stream) {
  const uint8_t ip = arguments.flag("ip") ? kFupFollows : 0;
  const auto type = uint8_t(arguments.next_number() | ip);
  extended(stream, 0x13, type, uint8_t(arguments.next_number(0)));
}

void evd(Arguments& arguments, PacketStream& stream) {
  const auto type = uint8_t(arguments.next_number());
  extended(stream, 0x53, type, arguments.next_number());
}

void raw(Arguments& arguments, PacketStream& stream) {
  while (!arguments.empty()) stream.packets.raw(from_hex(arguments.next()));
}

using A = Arguments&;
using S = PacketStream&;

const std::map<std::string_view, void (*)(Arguments&, PacketStream&)> kPackets = {
    {"pad", bare<ppt_pad>},
    {"psb", bare<ppt_psb>},
    {"psbend", bare<ppt_psbend>},
    {"ovf", bare<ppt_ovf>},
    {"tracestop", bare<ppt_stop>},
    {"tnt", tnt},
    {"tip", with_ip<ppt_tip>},
    {"tip.pge", with_ip<ppt_tip_pge>},
    {"tip.pgd", with_ip<ppt_tip_pgd>},
    {"fup", with_ip<ppt_fup>},
    {"mode.exec", mode_exec},
    {"mode.tsx", mode_tsx},
    {"pip", pip},
    {"vmcs", [](A a, S s) { put(s, ppt_vmcs, {.vmcs = {a.next_number()}}); }},
    {"tma",
     [](A a, S s) { put(s, ppt_tma, {.tma = {uint16_t(a.next_number()), uint16_t(a.next_number())}}); }},
    {"mtc", [](A a, S s) { put(s, ppt_mtc, {.mtc = {uint8_t(a.next_number())}}); }},
    {"cyc", [](A a, S s) { put(s, ppt_cyc, {.cyc = {a.next_number()}}); }},
    {"cbr", [](A a, S s) { put(s, ppt_cbr, {.cbr = {uint8_t(a.next_number())}}); }},
    {"mnt", [](A a, S s) { put(s, ppt_mnt, {.mnt = {a.next_number()}}); }},
    {"exstop", [](A a, S s) { put(s, ppt_exstop, {.exstop = {a.flag("ip")}}); }},
    {"mwait",
     [](A a, S s) { put(s, ppt_mwait, {.mwait = {uint32_t(a.next_number()), uint32_t(a.next_number())}}); }},
    {"pwre", pwre},
    {"pwrx", pwrx},
    {"ptw", ptw},
    {"bbp", bbp},
    {"bip", bip},
    {"bep", bep},
    {"cfe", cfe},
    {"evd", evd},
    {"raw", raw},
};

}  // namespace

bool write_packet(std::string_view name, Arguments& arguments, PacketStream& stream) {
  const auto found = kPackets.find(name);
  if (found == kPackets.end()) return false;
  found->second(arguments, stream);
  return true;
}

}  // namespace ptscript::sim
