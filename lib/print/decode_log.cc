#include "print/decode_log.h"

#include <algorithm>
#include <array>

#include "print/flags.h"
#include "print/places.h"
#include "print/records/pt_packets.h"
#include "print/records/side_band.h"
#include "print/records/spelling.h"

namespace ptscript::print {
namespace {

// With +e: how much of what led up to an error is kept.
constexpr size_t kContextSize = 16 << 10;

// By their bits in trace::Event::kinds.
constexpr std::array<std::string_view, 14> kEventNames = {
    "pebs",   "cfe",  "iflag",       "psb",     "cbr",     "mwait", "pwre",
    "exstop", "pwrx", "transaction", "ptwrite", "restart", "loss",  "time-falls"};

void append_place(std::string& out, const code::Site& site, uint64_t ip) {
  append(out, " {:x}", ip);
  if (ip == 0 || site.symbol() == nullptr) return;
  out += ' ';
  append_symbol(out, Place::of(site), true);
}

}  // namespace

DecodeLog::DecodeLog(const trace::Trace& trace, samples::Itrace::Letters flags,
                     const samples::TimeRanges& times, std::function<void(std::string_view)> print)
    : trace_(trace),
      flags_(flags),
      times_(times),
      print_(std::move(print)),
      positions_(trace.streams().size()) {
  if (!flags.has('o')) file_.emplace("intel_pt.log");
}

void DecodeLog::add(const samples::Run& run) {
  const size_t index = run.flow->stream;
  const trace::Batch& batch = *run.flow->batch;
  for (uint32_t unit = std::max(run.begin, 1U); unit < run.end; unit++) {
    const trace::Step& step = batch.steps[unit];
    const trace::Event* event = step.is(trace::Step::kEvent) ? &batch.event_at(unit) : nullptr;
    if (event != nullptr && (event->kinds & trace::Event::kPsb) != 0) {
      // What --time has sought over was never read.
      if (!times_.empty()) positions_[index] = std::max(positions_[index], event->psb_position);
      add_packets(index, trace_.streams()[index].find_psb(event->psb_position + 1));
    }
    add_step(index, *run.context, step, event);
  }
  pass_on();
}

void DecodeLog::add_packets(size_t stream, uint64_t end) {
  const trace::Stream& source = trace_.streams()[stream];
  const uint64_t start = std::exchange(positions_[stream], std::max(positions_[stream], end));
  if (start >= end) return;
  reader_.open(source, {start, source.segment_at(start)});
  for (trace::Packet packet; (packet = reader_.next()).kind != trace::PacketKind::kEnd;) {
    const uint64_t position = reader_.position() - packet.size;
    if (position >= end) break;
    if (packet.kind == trace::PacketKind::kGap) continue;
    append(text_, "packet {} {:08x} ", stream, position);
    append_packet(text_, packet);
    text_ += '\n';
    pass_on();
  }
}

void DecodeLog::add_step(size_t stream, const trace::Context& context, const trace::Step& step,
                         const trace::Event* event) {
  append(text_, "step   {} cpu {} tid {}", stream, context.cpu, context.thread.tid);
  if (trace_.timed()) append(text_, " tsc {:#x}", step.time);
  append(text_, " ran {}", step.instructions);
  append_place(text_, *step.from, step.from_ip);
  if (step.is(trace::Step::kBranch)) {
    text_ += " =>";
    append_place(text_, *step.to, step.to_ip);
    const std::string column = flags_column(step.flags, Dialect{});
    const size_t first = std::min(column.find_first_not_of(' '), column.size());
    append(text_, " [{}]", column.substr(first, column.find_last_not_of(' ') + 1 - first));
  }
  text_ += '\n';
  for (size_t bit = 0; event != nullptr && bit < kEventNames.size(); bit++) {
    if (((event->kinds >> bit) & 1) != 0) append(text_, "event  {} {}\n", stream, kEventNames[bit]);
  }
}

void DecodeLog::add(const recording::Record& record) {
  const bool timed = record.id.time != recording::kNoTime;
  if (!flags_.has('a') &&
      (flags_.lacks('a') || !times_.contains(timed ? std::max<uint64_t>(record.id.time, 1) : 1)))
    return;
  text_ += "record ";
  if (timed) append(text_, "time {} ", record.id.time);
  append_side_band(text_, record);
  pass_on();
}

void DecodeLog::add(const recording::AuxtraceError& error) {
  if (flags_.has('e') && text_.size() > kContextSize)
    text_.erase(0, text_.find('\n', text_.size() - kContextSize) + 1);
  text_ += "error ";
  append_auxtrace_error(text_, error);
  write();
}

void DecodeLog::pass_on() {
  if (!flags_.has('e')) return write();
  if (text_.size() > 4 * kContextSize) text_.erase(0, text_.size() - 2 * kContextSize);
}

void DecodeLog::write() {
  file_ ? file_->write(text_) : print_(text_);
  text_.clear();
}

void DecodeLog::finish() {
  for (size_t stream = 0; times_.empty() && stream < positions_.size(); stream++)
    add_packets(stream, trace_.streams()[stream].size());
  if (file_) file_->close();
}

}  // namespace ptscript::print
