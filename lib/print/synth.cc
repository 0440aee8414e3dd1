#include "print/synth.h"

#include <algorithm>
#include <array>

#include "print/layout.h"
#include "print/records/spelling.h"

namespace ptscript::print {
namespace {

using samples::Kind;

constexpr size_t kWidth = 34;

// A value whose bytes spell some text shows that as well.
std::string as_text(uint64_t value) {
  std::string text;
  for (; value != 0; value >>= 8) {
    const char letter = static_cast<char>(value & 0xff);
    if (letter < ' ' || letter > '~') return {};
    text += letter;
  }
  return text;
}

void append_ratio(std::string& out, unsigned ratio, const trace::Config& config) {
  append(out, " cbr: {:2} freq: {:4} MHz ", ratio, (ratio * config.bus_khz + 500) / 1000);
  if (const unsigned nominal = config.max_non_turbo_ratio & 0xff; nominal != 0) {
    append(out, "({:3}%) ", (1000 * ratio / nominal + 5) / 10);
  }
}

void append_control_flow(std::string& out, const trace::Event& event) {
  constexpr std::array<std::string_view, 14> kEvents = {
      "",        "INTR",   "IRET",        "SMI",      "RSM", "SIPI",  "INIT",
      "VMENTRY", "VMEXIT", "VMEXIT_INTR", "SHUTDOWN", "",    "UINTR", "UIRET"};
  constexpr std::array<std::string_view, 3> kData = {"PFA", "VMXQ", "VMXR"};
  const unsigned type = event.control_flow & 0x1f;
  const std::string_view name = name_at(kEvents, type);
  append(out, " cfe: {} IP: {:d} vector: {}", name.empty() ? std::to_string(type) : name, event.at_ip,
         event.control_flow >> 8);
  for (const trace::Packet& data : event.data) {
    append(out, " {}: {}", name_at(kData, data.detail, fmt::format("EVD_{}", data.detail)),
           alternate_hex(data.payload));
  }
}

}  // namespace

void write_synth(const Line& line) {
  if (line.sample.source->attr.type != samples::kSynthesizedType || line.sample.event == nullptr) return;
  std::string& out = line.out;
  const trace::Event& event = *line.sample.event;
  const size_t start = out.size();
  switch (line.sample.source->kind) {
    case Kind::kPtwrite:
      append(out, " IP: {:d} payload: {} {} ", event.at_ip, alternate_hex(event.ptwrite),
             as_text(event.ptwrite));
      break;
    case Kind::kRatio:
      append_ratio(out, event.ratio & 0xff, *line.layout.trace);
      break;
    case Kind::kPsb:
      append(out, " psb offs: {}", alternate_hex(event.psb_position));
      break;
    case Kind::kMwait:
      append(out, " hints: {} extensions: {} ", alternate_hex(event.mwait & 0xff),
             alternate_hex((event.mwait >> 32) & 3));
      break;
    case Kind::kPowerEntry:
      append(out, " hw: {} cstate: {} sub-cstate: {} ", (event.power_entry >> 7) & 1,
             (event.power_entry >> 12) & 15, (event.power_entry >> 8) & 15);
      break;
    case Kind::kExecutionStop:
      append(out, " IP: {:d} ", event.at_ip);
      break;
    case Kind::kPowerExit:
      append(out, " deepest cstate: {} last cstate: {} wake reason: {} ", event.power_exit & 15,
             (event.power_exit >> 4) & 15, alternate_hex((event.power_exit >> 8) & 15));
      break;
    case Kind::kControlFlow:
      append_control_flow(out, event);
      break;
    case Kind::kInterruptFlag:
      append(out, " IFLAG: {:d}->{:d} {} branch", !event.interrupts_on, event.interrupts_on,
             (line.sample.flags & code::flag::kBranch) != 0 ? "via" : "non");
      break;
    default:
      return;
  }
  out.resize(std::max(out.size(), start + kWidth), ' ');
}

}  // namespace ptscript::print
