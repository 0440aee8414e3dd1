#include "print/records/raw_dump.h"

#include <algorithm>
#include <array>

#include "base/messages.h"
#include "print/records/attr_text.h"
#include "print/records/header.h"
#include "print/records/sample_dump.h"
#include "print/records/side_band.h"
#include "print/records/spelling.h"

namespace ptscript::print {
namespace {

using namespace recording;

// perf's word for a record that perf script has no use for.
constexpr std::string_view kUnhandled = ": unhandled!\n";

void dump_bytes(std::string& out, Bytes bytes) {
  constexpr size_t kPerLine = 16;
  append(out, ".\n. ... raw event: size {} bytes\n", bytes.size());
  for (size_t start = 0; start < bytes.size(); start += kPerLine) {
    const Bytes line = bytes.subspan(start, std::min(kPerLine, bytes.size() - start));
    append(out, ".  {:04x}: ", start);
    append_spaced_bytes(out, line);
    out.append(3 * (kPerLine - line.size()) + 2, ' ');
    for (const uint8_t byte : line) out += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '.';
    out.append(kPerLine - line.size(), ' ');
    out += '\n';
  }
  out += '\n';
}

void dump_intel_pt_info(std::string& out, const AuxtraceInfo& info) {
  struct Word {
    std::string_view label;
    bool in_hex = false;
  };
  constexpr auto kWords = std::to_array<Word>({{"PMU Type"},
                                               {"Time Shift"},
                                               {"Time Multiplier"},
                                               {"Time Zero"},
                                               {"Cap Time Zero"},
                                               {"TSC bit", true},
                                               {"NoRETComp bit", true},
                                               {"Have sched_switch"},
                                               {"Snapshot mode"},
                                               {"Per-cpu maps"},
                                               {"MTC bit", true},
                                               {"MTC freq bits", true},
                                               {"TSC:CTC numerator"},
                                               {"TSC:CTC denominator"},
                                               {"CYC bit", true},
                                               {"Max non-turbo ratio"},
                                               {"Filter string len."}});
  const auto line = [&](std::string_view label, const std::string& value) {
    append(out, "  {:<20}{}\n", label, value);
  };
  for (size_t i = 0; i < std::min(kWords.size(), info.words.size()); i++) {
    line(kWords[i].label, kWords[i].in_hex ? alternate_hex(info.words[i]) : std::to_string(info.words[i]));
  }
  if (info.words.size() < kWords.size()) return;

  // The address filter follows, padded to whole words, and then one more word.
  const uint64_t filter_size = info.words[kWords.size() - 1];
  const size_t filter_words =
      std::min(filter_size == 0 ? 0 : filter_size / 8 + 1, info.words.size() - kWords.size());
  ByteReader filter(Bytes(info.bytes).subspan(8 * kWords.size()), "the address filter");
  line("Filter string", printable(filter.text(8 * filter_words)));
  const size_t last = kWords.size() + filter_words;
  if (last < info.words.size()) line("Cap Event Trace", info.words[last] != 0 ? "1" : "0");
}

// One overload for each body that -D spells in a way of its own.
struct Fields {
  std::string& out;
  const Recording& recording;
  const Record& record;

  void operator()(const Sample& sample) const { dump_sample(out, record, sample, recording.features()); }
  void operator()(const DeferredCallchain& deferred) const { dump_deferred_callchain(out, record, deferred); }
  void operator()(const Lost& lost) const { append(out, ": id:{}: lost:{}\n", lost.id, lost.count); }
  void operator()(const AttrRecord& event) const { append_attr(out, event.attr, recording.features()); }
  void operator()(const AuxtraceError& error) const { append_auxtrace_error(out, error); }
  void operator()(const CpuMap& map) const { append(out, ": {}\n", number_ranges(map.cpus)); }

  // perf leaves these lines open.
  void operator()(const Throttle& /*throttle*/) const {}
  void operator()(const EventTypeName& /*name*/) const {}
  void operator()(const BuildIdRecord& /*build_id*/) const {}

  void operator()(const LostSamples& lost) const {
    append(out, ": id:{}: lost samples :{}{}\n", record.id.id, lost.count,
           (record.misc & misc::kLostSamplesBpf) != 0 ? " (BPF)" : "");
  }

  // perf labels the words as those of a lone counter, even in a group.
  void operator()(const Read& read) const {
    ByteReader words(record.bytes.subspan(kRecordHeaderSize + 8), "a READ record", recording.header().order);
    append(out, ": {} {} {} {}\n", read.pid, read.tid, printable(record.event->name), words.u64());
    const auto line = [&](uint64_t bit, std::string_view label) {
      if ((read.values.format & bit) != 0 && words.remaining() >= 8)
        append(out, "... {:<12} : {}\n", label, words.u64());
    };
    line(read_format::kTimeEnabled, "time enabled");
    line(read_format::kTimeRunning, "time running");
    line(read_format::kId, "id");
    line(read_format::kLost, "lost");
    out += kUnhandled;
  }

  void operator()(const IdIndex& index) const {
    append(out, " nr: {}\n", index.entries.size());
    for (const IdIndex::Entry& entry : index.entries) {
      append(out, " ... id: {}  idx: {}  cpu: {}  tid: {}", entry.id, entry.index, entry.cpu, entry.tid);
      if (index.has_guests)
        append(out, "  machine_pid: {}  vcpu: {}", entry.machine_pid, static_cast<uint64_t>(entry.vcpu));
      out += '\n';
    }
  }

  void operator()(const AuxtraceInfo& info) const {
    append(out, " type: {}\n", info.type);
    if (info.type == 1) dump_intel_pt_info(out, info);
  }

  void operator()(const Auxtrace& auxtrace) const {
    append(out, " size: {}  offset: {}  ref: {}  idx: {}  tid: {}  cpu: {}\n", alternate_hex(auxtrace.size),
           alternate_hex(auxtrace.offset), alternate_hex(auxtrace.reference), auxtrace.queue, auxtrace.tid,
           auxtrace.cpu);
  }

  void operator()(const ThreadMap& map) const {
    append(out, " nr: {} thread{}: ", map.tids.size(), map.tids.size() > 1 ? "s" : "");
    std::string_view separator;
    for (const int64_t tid : map.tids)
      append(out, "{}{}", std::exchange(separator, ", "), static_cast<int32_t>(tid));
    out += '\n';
  }

  void operator()(const EventUpdate& update) const {
    append(out, "\n... id:    {}\n... ", update.id);
    switch (update.kind) {
      case EventUpdate::kUnit:
        return append(out, "unit:  {}\n", printable(update.text));
      case EventUpdate::kScale:
        return append(out, "scale: {:f}\n", update.scale);
      case EventUpdate::kName:
        return append(out, "name:  {}\n", printable(update.text));
      case EventUpdate::kCpus:
        return append(out, "{}\n", number_ranges(update.cpus.cpus));
      default:
        return append(out, "unknown type\n");
    }
  }

  void operator()(const TimeConv& time) const {
    append(out, "\n... Time Shift      {}\n... Time Multiplier {}\n... Time Zero       {}\n", time.shift,
           time.mult, time.zero);
    if (time.extended) {
      append(out,
             "... Time Cycles     {}\n... Time Mask       {}\n... Cap Time Zero   {:d}\n... Cap Time Short  "
             "{:d}\n",
             time.cycles, alternate_hex(time.mask), time.cap_user_time_zero, time.cap_user_time_short);
    }
    out += kUnhandled;
  }

  void operator()(const FeatureRecord& body) const {
    if (const std::optional<Feature> feature = feature_in(body, recording.features())) {
      out += ", ";
      append_feature(out, recording, *feature);
    }
  }
};

class Dump {
 public:
  Dump(std::string& out, const Recording& recording, Order order, const DumpHooks& hooks)
      : out_(out), recording_(recording), order_(order), hooks_(hooks) {
    if (!recording.header().is_pipe) {
      for (const Event& event : recording.events()) learn(event.attr);
    }
    for (const DataFile& data : recording.files()) {
      paths_.push_back(recording.header().is_pipe ? "pipe" : printable(data.file.path()));
    }
  }

  void run() {
    if (order_ == Order::kTime && !recording_.header().is_pipe && !has_trailers_.value_or(false)) {
      out_ += "WARNING: No sample_id_all support, falling back to unordered processing\n";
    }
    Cursor cursor = recording_.records({.order = order_});
    while (const Record* record = cursor.next()) {
      if (name_of(record->type).empty()) continue;
      dump_start(*record);
      dump_fields(*record);
      if (const auto* event = record->as<AttrRecord>()) learn(event->attr);
      if (hooks_.after_record) hooks_.after_record(out_, *record);
      if (hooks_.aux_data) dump_aux_data(*record);
    }
  }

 private:
  // The start of a record's line depends on all the events so far, not on its own.
  void learn(const Attr& attr) {
    if (!has_trailers_) has_trailers_ = attr.has(AttrFlag::kSampleIdAll);
    sample_types_ |= attr.sample_type;
  }

  void dump_start(const Record& record) {
    // perf counts the bytes of a pipe from its first record.
    const uint64_t origin = recording_.header().is_pipe ? recording_.files().front().begin : 0;
    const std::string offset = alternate_hex(record.offset - origin);
    append(out_, "\n{}@{} [{:#x}]: event: {}\n", offset, paths_[record.file], record.bytes.size(),
           static_cast<uint32_t>(record.type));
    dump_bytes(out_, record.bytes);
    if (record.type != RecordType::kSample && !has_trailers_.value_or(false)) {
      out_ += "-1 -1 ";
    } else {
      const SampleId id = record.event != nullptr ? record.id : SampleId{.cpu = 0, .time = 0};
      if ((sample_types_ & sample_type::kCpu) != 0) append(out_, "{} ", static_cast<uint32_t>(id.cpu));
      if ((sample_types_ & sample_type::kTime) != 0) append(out_, "{} ", id.time);
    }
    append(out_, "{} [{:#x}]: PERF_RECORD_{}", offset, record.bytes.size(), name_of(record.type));
  }

  void dump_fields(const Record& record) {
    const Fields fields{out_, recording_, record};
    const bool is_done = std::visit(
        [&](const auto& body) {
          constexpr bool kHasFields = std::invocable<Fields, decltype(body)>;
          if constexpr (kHasFields) fields(body);
          return kHasFields;
        },
        record.body);
    if (is_done || record.type == RecordType::kTracingData) return;
    const auto* poke = record.as<TextPoke>();
    const std::string symbol =
        poke != nullptr && hooks_.kernel_symbol ? hooks_.kernel_symbol(poke->address) : "";
    if (record.type == RecordType::kFinishedRound && order_ == Order::kTime) {
      out_ += '\n';
    } else if (!append_details(out_, record, symbol) || record.type == RecordType::kBpfMetadata) {
      out_ += kUnhandled;
    }
  }

  void dump_aux_data(const Record& record) {
    if (record.type == RecordType::kAuxtrace) {
      const AuxBuffer buffer = recording_.aux_buffer_of(record);
      payload_.resize(buffer.size);
      payload_.resize(recording_.read(buffer, 0, payload_));
      out_ += ".\n";
      hooks_.aux_data(out_, payload_);
    } else if (const auto* sample = record.as<Sample>(); sample != nullptr && !sample->aux.empty()) {
      out_ += '\n';
      hooks_.aux_data(out_, sample->aux);
    }
  }

  std::string& out_;
  const Recording& recording_;
  Order order_;
  const DumpHooks& hooks_;
  std::vector<std::string> paths_;
  std::optional<bool> has_trailers_;  // as the first event has it
  uint64_t sample_types_ = 0;
  std::vector<uint8_t> payload_;
};

}  // namespace

void dump_recording(std::string& out, const Recording& recording, Order order, const DumpHooks& hooks) {
  Dump(out, recording, order, hooks).run();
}

void dump_sample_place(std::string& out, const Record& sample, std::string_view comm, std::string_view dso) {
  if (dso.empty())
    dso = sample.cpu_mode() == CpuMode::kUser || sample.cpu_mode() == CpuMode::kKernel ? "<not found>"
                                                                                       : "[hypervisor]";
  append(out, " ... thread: {}:{}\n ...... dso: {}\n", printable(comm), sample.id.tid, printable(dso));
}

}  // namespace ptscript::print
