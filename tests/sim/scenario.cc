#include "scenario.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>

#include "assembler.h"
#include "base/error.h"
#include "host.h"
#include "packet_statements.h"
#include "recorder.h"

namespace ptscript::sim {
namespace {

constexpr int32_t kFirstPid = 100;

// A tick is a nanosecond, so that a test's times can be read off its packets.
constexpr Clock kPlainClock = {.shift = 0, .mult = 1, .zero = 0, .tsc_per_ctc = 100, .nominal_ratio = 10};
constexpr uint64_t kStartTime = 1'000'000'000;

const std::map<std::string, uint64_t> kSampleFields = {
    {"addr", PERF_SAMPLE_ADDR},
    {"aux", PERF_SAMPLE_AUX},
    {"brstack", PERF_SAMPLE_BRANCH_STACK},
    {"callchain", PERF_SAMPLE_CALLCHAIN},
    {"data_src", PERF_SAMPLE_DATA_SRC},
    {"iregs", PERF_SAMPLE_REGS_INTR},
    {"period", PERF_SAMPLE_PERIOD},
    {"transaction", PERF_SAMPLE_TRANSACTION},
    {"weight", PERF_SAMPLE_WEIGHT},
};

// PID/TID, or one number for both.
TaskId next_task(Arguments& arguments) {
  Arguments parts(split(arguments.next(), "/"));
  const auto pid = int32_t(parts.next_number());
  return {pid, int32_t(parts.next_number(pid))};
}

class Scenario {
 public:
  explicit Scenario(std::string folder) : folder_(std::move(folder)) {}

  void read_line(const std::string& line) {
    if (code_) {
      if (split(line, " \t\r") != std::vector<std::string>{"end"}) return source_.push_back(line);
      return end_code();
    }
    for (const std::string& statement : split(line.substr(0, line.find('#')), ";")) {
      Arguments arguments(split(statement, " \t\r"), &labels_);
      if (!arguments.empty()) perform(arguments);
    }
  }

  void save() {
    if (code_) fail("code has no end");
    for (auto& [buffer, stream] : streams_) {
      stream.origin.tsc = now_.tsc;
      if (stream.packets.end() > stream.written) write_trace(stream, false);
    }
    recorder().save(folder_ + "/perf.data");
    if (!kcore_) return;
    write_kcore_folder(folder_ + "/perf.data/kcore_dir", kernel_images_);
    for (const Image& image : kernel_images_) unlink((folder_ + image.mapping.path).c_str());
  }

 private:
  struct Stream : PacketStream {
    Origin origin;         // of the last packet
    uint64_t written = 0;  // the position up to which records hold it
  };
  using Statement = void (Scenario::*)(Arguments&);
  static const std::map<std::string_view, Statement> kStatements;

  void perform(Arguments& arguments) {
    const std::string name = arguments.next();
    if (const auto found = kStatements.find(name); found != kStatements.end()) {
      (this->*found->second)(arguments);
    } else if (!write_packet(name, arguments, stream())) {
      fail("unknown statement '{}'", name);
    }
    arguments.finish();
  }

  Setup& setup() {
    if (recorder_) fail("this must come before the first record or packet");
    return setup_;
  }

  Recorder& recorder() {
    if (recorder_) return *recorder_;
    setup_.kernel |= !kernel_images_.empty();
    recorder_.emplace(setup_);
    for (const Image& image : kernel_images_) {
      Mapping mapping = image.mapping;
      mapping.offset = image.is_module() ? 0 : image.start;
      if (!image.is_module()) mapping.path = "[kernel.kallsyms]_text";
      recorder_->kernel_mmap(mapping, image.is_module() ? mapping.path : "[kernel.kallsyms]");
    }
    return *recorder_;
  }

  Stream& stream() {
    Stream& stream = streams_[recorder().buffer_of(now_)];
    stream.origin = now_;
    return stream;
  }

  const Image* image_at(uint64_t address) const {
    for (const std::vector<Image>* images : {&user_images_, &kernel_images_}) {
      for (const Image& image : *images) {
        if (image.mapping.contains(address)) return &image;
      }
    }
    return nullptr;
  }

  void write_trace(Stream& stream, bool truncated) {
    recorder().trace(stream.origin, stream.packets.start(), stream.packets.bytes(), truncated);
    stream.written = stream.packets.end();
  }

  // The set-up.

  void record(Arguments& arguments) {
    setup().take_options(arguments);
    setup_.kernel = arguments.flag("kernel");
    setup_.snapshot = arguments.flag("snapshot");
    kcore_ = arguments.flag("kcore");
    if (kcore_) setup_.format.container = PerfFile::Container::kDirectory;
    if (const std::vector<uint64_t> tids = arguments.numbers("threads"); !tids.empty()) {
      setup_.threads.assign(tids.begin(), tids.end());
    }
  }

  void code(Arguments& arguments) { code_ = std::exchange(arguments, Arguments({})); }

  void end_code() {
    Arguments options = *std::exchange(code_, std::nullopt);
    const bool unmapped = options.flag("unmapped");
    const std::string path = "/" + options.next();
    const Image image = assemble(folder_, path, std::exchange(source_, {}), options);
    options.finish();
    for (const auto& [name, address] : image.symbols) {
      if (!labels_.emplace(name, address).second) fail("{} is defined twice", name);
    }
    (in_kernel(image.start) ? kernel_images_ : user_images_).push_back(image);
    if (!in_kernel(image.start) && !unmapped) mapped_at_exec_.push_back(image.mapping);
  }

  void add_filter(std::string_view action, Arguments& arguments) {
    const uint64_t start = arguments.next_number(), size = arguments.next_number() - start;
    const Image* image = image_at(start);
    if (image == nullptr) fail("no code lies at {:#x}", start);
    std::string& filter = setup().filter;
    if (!filter.empty()) filter += ',';
    filter += in_kernel(start) ? fmt::format("{} {:#x}/{:#x}", action, start, size)
                               : fmt::format("{} {:#x}/{:#x}@{}", action, image->mapping.offset_of(start),
                                             size, image->mapping.path);
  }
  void filter(Arguments& arguments) { add_filter("filter", arguments); }
  void stop_filter(Arguments& arguments) { add_filter("tracestop", arguments); }

  void event(Arguments& arguments) {
    perf_event_attr attr{.type = uint32_t(arguments.number("type", PERF_TYPE_HARDWARE)),
                         .config = arguments.number("config", PERF_COUNT_HW_CPU_CYCLES)};
    attr.sample_period = arguments.number("period", 1000);
    for (const std::string& field : split(arguments.text("fields").value_or("period"), ",")) {
      if (!kSampleFields.contains(field)) fail("unknown field '{}'", field);
      attr.sample_type |= kSampleFields.at(field);
    }
    attr.sample_regs_intr = arguments.number("iregs", 0);
    if ((attr.sample_type & PERF_SAMPLE_AUX) != 0) attr.aux_sample_size = kPageSize;
    if ((attr.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0) attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
    attr.aux_output = arguments.flag("pebs");
    attr.precise_ip = attr.aux_output;
    setup().events.push_back({arguments.next(), attr});
  }

  // Where and when what follows happens.

  void time(Arguments& arguments) { now_.tsc = arguments.next_number(); }
  void wait(Arguments& arguments) { now_.tsc += arguments.next_number(); }
  void thread(Arguments& arguments) { now_.task = next_task(arguments); }
  void cpu(Arguments& arguments) {
    tasks_[now_.cpu] = now_.task;
    now_.cpu = int32_t(arguments.next_number());
    now_.task = tasks_[now_.cpu];
  }

  // The side band.

  void exec(Arguments& arguments) {
    const bool bare = arguments.flag("bare");
    recorder().comm(now_, arguments.next(), true);
    for (size_t i = 0; !bare && i < mapped_at_exec_.size(); i++) recorder().mmap(now_, mapped_at_exec_[i]);
    recorder().itrace_start(now_);
    now_.tsc += 1000;  // the trace starts after these records
  }
  void comm(Arguments& arguments) { recorder().comm(now_, arguments.next(), false); }
  void fork(Arguments& arguments) { recorder().fork(now_, next_task(arguments)); }
  void exit(Arguments& /*arguments*/) { recorder().exit(now_, 1); }
  void itrace_start(Arguments& /*arguments*/) { recorder().itrace_start(now_); }
  void round(Arguments& /*arguments*/) { recorder().finish_round(); }

  void switch_to(Arguments& arguments) {
    const TaskId next = next_task(arguments);
    recorder().context_switch(now_, next);
    now_.task = next;
  }

  void mmap(Arguments& arguments) {
    const std::string name = arguments.next();
    Mapping mapping{.size = kPageSize, .path = name};
    for (const Image& image : user_images_) {
      if (image.mapping.path == "/" + name) mapping = image.mapping;
    }
    mapping.start = arguments.number("at", mapping.start);
    mapping.size = arguments.number("size", mapping.size);
    mapping.offset = arguments.number("offset", mapping.offset);
    if (const std::optional<std::string> id = arguments.text("build-id")) mapping.build_id = from_hex(*id);
    recorder().mmap(now_, mapping);
  }

  void ksymbol(Arguments& arguments) {
    const uint16_t flags = arguments.flag("unregister") ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER : 0;
    const uint16_t type = arguments.flag("bpf") ? PERF_RECORD_KSYMBOL_TYPE_BPF : PERF_RECORD_KSYMBOL_TYPE_OOL;
    const std::string name = arguments.next();
    const uint64_t address = arguments.next_number();
    recorder().side_band(
        now_, PERF_RECORD_KSYMBOL, PERF_RECORD_MISC_KERNEL,
        ByteWriter().put(address, uint32_t(arguments.next_number()), type, flags).padded(name));
  }

  void text_poke(Arguments& arguments) {
    const std::string before = from_hex(arguments.text("old").value_or(""));
    const std::string after = from_hex(arguments.text("new").value_or(""));
    ByteWriter body;
    body.put(arguments.next_number(), uint16_t(before.size()), uint16_t(after.size()));
    recorder().side_band(now_, PERF_RECORD_TEXT_POKE, PERF_RECORD_MISC_KERNEL,
                         body.raw(before).raw(after).align(8));
  }

  void pebs_counter(Arguments& arguments) {
    const std::string event = arguments.next();
    recorder().side_band(now_, PERF_RECORD_AUX_OUTPUT_HW_ID, 0, ByteWriter().put(arguments.next_number()),
                         event);
  }

  void any_record(Arguments& arguments) {
    const auto misc = uint16_t(arguments.number("misc", 0));
    const auto type = uint32_t(arguments.next_number());
    ByteWriter body;
    while (!arguments.empty()) body.put(arguments.next_number());
    recorder().side_band(now_, type, misc, body);
  }

  void sample(Arguments& arguments) {
    Sample sample{.address = arguments.number("addr", 0), .callchain = arguments.numbers("callchain")};
    const bool with_trace = arguments.flag("aux");
    const std::string event = arguments.next();
    sample.ip = arguments.next_number();
    Stream& current = stream();
    if (with_trace) sample.trace = current.packets.bytes();
    recorder().sample(now_, event, sample);
    if (!with_trace) return;
    current.written = current.packets.end();
    current.packets.keep_last(0);
  }

  // The trace.

  void aux(Arguments& arguments) {
    const uint64_t lost = arguments.number("lose", 0);
    Stream& current = stream();
    write_trace(current, lost != 0);
    current.packets.raw(std::string(lost, '\0'));
    current.written = current.packets.end();
    if (!arguments.flag("keep")) current.packets.keep_last(0);
  }

  void tsc(Arguments& arguments) {
    now_.tsc = arguments.next_number(now_.tsc);
    stream().packets.put({.type = ppt_tsc, .payload = {.tsc = {now_.tsc}}});
  }

  void psb_plus(Arguments& arguments) {
    PacketWriter& packets = stream().packets;
    packets.put({.type = ppt_psb});
    Arguments none({});
    if (setup_.pt.get("tsc") != 0) tsc(none);
    if (!arguments.empty()) {
      const uint64_t ip = arguments.next_number();
      const Image* image = image_at(ip);
      packets.mode_exec(image != nullptr ? image->bits : 64);
      packets.ip(ppt_fup, ip);
    }
    packets.put({.type = ppt_psbend});
  }

  std::string folder_;
  Setup setup_ = {.clock = kPlainClock, .threads = {kFirstPid}};
  bool kcore_ = false;
  std::optional<Recorder> recorder_;

  std::optional<Arguments> code_;  // of the block that is being read
  std::vector<std::string> source_;
  Labels labels_;
  std::vector<Image> user_images_, kernel_images_;
  std::vector<Mapping> mapped_at_exec_;

  Origin now_ = {{kFirstPid, kFirstPid}, 0, kStartTime};
  std::map<int32_t, TaskId> tasks_;  // on the other CPUs
  std::map<int, Stream> streams_;
};

const std::map<std::string_view, Scenario::Statement> Scenario::kStatements = {
    {"record", &Scenario::record},
    {"code", &Scenario::code},
    {"filter", &Scenario::filter},
    {"stop-filter", &Scenario::stop_filter},
    {"event", &Scenario::event},
    {"time", &Scenario::time},
    {"wait", &Scenario::wait},
    {"thread", &Scenario::thread},
    {"cpu", &Scenario::cpu},
    {"exec", &Scenario::exec},
    {"comm", &Scenario::comm},
    {"fork", &Scenario::fork},
    {"exit", &Scenario::exit},
    {"itrace-start", &Scenario::itrace_start},
    {"round", &Scenario::round},
    {"switch", &Scenario::switch_to},
    {"mmap", &Scenario::mmap},
    {"ksymbol", &Scenario::ksymbol},
    {"text-poke", &Scenario::text_poke},
    {"pebs-counter", &Scenario::pebs_counter},
    {"side-band", &Scenario::any_record},
    {"sample", &Scenario::sample},
    {"aux", &Scenario::aux},
    {"tsc", &Scenario::tsc},
    {"psb+", &Scenario::psb_plus},
};

}  // namespace

void build_scenario(const std::string& path, const std::string& folder) {
  Scenario scenario(folder);
  std::istringstream text(read_file(path));
  int number = 1;
  for (std::string line; std::getline(text, line); number++) {
    try {
      scenario.read_line(line);
    } catch (const Error& error) {
      fail("{}:{}: {}", path, number, error.what());
    }
  }
  scenario.save();
}

}  // namespace ptscript::sim
