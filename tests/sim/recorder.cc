#include "recorder.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "sched_switch.h"

namespace ptscript::sim {
namespace {

constexpr uint32_t kPmuType = 8;
constexpr size_t kMaxComm = 15, kBuildIdField = 20;
constexpr std::string_view kSchedSwitch = "sched:sched_switch";

ByteWriter build_id_field(std::string_view id) {
  return ByteWriter()
      .raw(id.substr(0, kBuildIdField))
      .zeros(kBuildIdField - std::min(id.size(), kBuildIdField));
}

}  // namespace

Recorder::Recorder(Setup setup) : setup_(std::move(setup)), file_(setup_.format), rings_(setup_.buffers()) {
  add_events();
  file_.add_user_record(kTimeConv,
                        ByteWriter().put(setup_.clock.shift, setup_.clock.mult, setup_.clock.zero));
  add_id_index();  // perf needs it by the next record, to sort the trace inside samples into buffers
  add_auxtrace_info();
}

void Recorder::add_events() {
  const std::string_view modifier = setup_.kernel ? "" : "u";
  perf_event_attr trace{.type = kPmuType, .config = setup_.pt.bits()};
  perf_event_attr tracking{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
  tracking.mmap = tracking.mmap2 = tracking.comm = tracking.comm_exec = tracking.task = 1;
  tracking.ksymbol = tracking.text_poke = setup_.kernel;
  tracking.context_switch = setup_.switches == Switches::kTask || setup_.switches == Switches::kCpuWide;
  tracking.build_id = setup_.mmap_build_ids;
  events_ = {{fmt::format("intel_pt/{}/{}", setup_.pt.terms(), modifier), trace}, {"dummy:u", tracking}};
  events_.insert(events_.end(), setup_.events.begin(), setup_.events.end());
  if (setup_.switches == Switches::kSchedSwitch) {
    events_.push_back({std::string(kSchedSwitch),
                       {.type = PERF_TYPE_TRACEPOINT,
                        .config = kSchedSwitchId,
                        .sample_type = PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW}});
    file_.feature(Feature::kTracingData) = sched_switch_tracing_data();
  }

  for (size_t event = 0; event < events_.size(); event++) {
    perf_event_attr& attr = events_[event].attr;
    attr.size = sizeof attr;
    if (attr.sample_period == 0) attr.sample_period = 1;
    attr.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    if (setup_.timed()) attr.sample_type |= PERF_SAMPLE_TIME;
    if (!setup_.per_thread) attr.sample_type |= PERF_SAMPLE_CPU;
    attr.read_format = PERF_FORMAT_ID;
    attr.inherit = !setup_.per_thread;
    attr.disabled = attr.enable_on_exec = attr.sample_id_all = 1;
    attr.exclude_kernel = attr.exclude_hv =
        attr.type != PERF_TYPE_TRACEPOINT && (!setup_.kernel || events_[event].name.ends_with(":u"));
    std::vector<uint64_t> ids;
    for (int buffer = 0; buffer < setup_.buffers(); buffer++) ids.push_back(id(event, buffer));
    file_.add_event(events_[event].name, attr, ids);
  }
}

void Recorder::add_auxtrace_info() {
  constexpr uint64_t kIntelPt = 1, kHasTimeZero = 1;
  const Clock& clock = setup_.clock;
  ByteWriter info;
  info.put(kIntelPt, uint64_t{kPmuType}, clock.shift, clock.mult, clock.zero, kHasTimeZero);
  info.put(PtConfig::mask("tsc"), PtConfig::mask("noretcomp"));
  info.put(uint64_t(setup_.switches), uint64_t{setup_.snapshot}, uint64_t{!setup_.per_thread});
  info.put(PtConfig::mask("mtc"), PtConfig::mask("mtc_period"), 2 * clock.tsc_per_ctc, uint64_t{2});
  info.put(PtConfig::mask("cyc"), clock.nominal_ratio, setup_.filter.size());
  if (!setup_.filter.empty()) info.padded(setup_.filter);
  file_.add_user_record(kAuxtraceInfo, info.put(setup_.pt.get("event")));
}

void Recorder::add_id_index() {
  ByteWriter index;
  index.put(events_.size() * setup_.buffers());
  for (size_t event = 0; event < events_.size(); event++) {
    for (int buffer = 0; buffer < setup_.buffers(); buffer++) {
      index.put(id(event, buffer), int64_t{buffer}, int64_t{buffer_cpu(buffer)}, int64_t{buffer_tid(buffer)});
    }
  }
  file_.add_user_record(kIdIndex, index);
}

void Recorder::add_features() {
  constexpr uint16_t kHasSize = 1 << 15;
  constexpr int32_t kHost = -1;
  for (const auto& [name, id] : build_ids_) {
    ByteWriter body;
    body.put(kHost).raw(build_id_field(id.bytes)).put(uint32_t(id.bytes.size())).padded(name, 64);
    file_.feature(Feature::kBuildId).raw(record(0, id.cpu_mode | kHasSize, body));
  }
  file_.feature(Feature::kHostname).counted(setup_.hostname);
  file_.feature(Feature::kOsRelease).counted("6.12.0");
  if (!setup_.perf_version.empty()) file_.feature(Feature::kVersion).counted(setup_.perf_version);
  file_.feature(Feature::kArch).counted("x86_64");
  file_.feature(Feature::kNrCpus).put(setup_.cpus, setup_.cpus);
  file_.feature(Feature::kCpuid).counted(setup_.cpuid);
  file_.feature(Feature::kCmdline)
      .put(4)
      .counted("perf")
      .counted("record")
      .counted("-e")
      .counted(events_[0].name);
  if (!sample_times_.empty()) {
    const auto [first, last] = std::minmax_element(sample_times_.begin(), sample_times_.end());
    file_.feature(Feature::kSampleTime).put(*first, *last);
  }
  file_.feature(Feature::kPmuMappings).put(2, kPmuType).counted("intel_pt").put(1).counted("software");
}

int Recorder::buffer_of(const Origin& origin) const {
  const std::vector<int32_t>& tids = setup_.threads;
  const int buffer = setup_.per_thread
                         ? int(std::find(tids.begin(), tids.end(), origin.task.tid) - tids.begin())
                         : origin.cpu;
  if (buffer >= setup_.buffers()) fail("thread {} on CPU {} has no buffer", origin.task.tid, origin.cpu);
  return buffer;
}

size_t Recorder::event_named(std::string_view name) const {
  if (name.empty()) return 1;
  for (size_t event = 0; event < events_.size(); event++) {
    if (events_[event].name == name) return event;
  }
  fail("no event is called {}", name);
}

uint64_t Recorder::time_of(const Origin& origin) const {
  return origin.tsc == 0 ? 0 : setup_.clock.nanoseconds(origin.tsc);
}

void Recorder::write(const Origin& origin, const ByteWriter& record) {
  if (setup_.rounds) {
    rings_[buffer_of(origin)].raw(record);
  } else {
    file_.add_kernel_records(record);
  }
}

void Recorder::side_band(const Origin& origin, uint32_t type, uint16_t misc, ByteWriter body,
                         std::string_view event) {
  body.put(origin.task);
  if (setup_.timed()) body.put(time_of(origin));
  if (!setup_.per_thread) body.put(origin.cpu, 0);
  write(origin, record(type, misc, body.put(id(event_named(event), buffer_of(origin)))));
}

void Recorder::comm(const Origin& origin, std::string_view name, bool exec) {
  const std::string& kept = comms_[origin.task.tid] = name.substr(0, kMaxComm);
  side_band(origin, PERF_RECORD_COMM, exec ? PERF_RECORD_MISC_COMM_EXEC : 0,
            ByteWriter().put(origin.task).padded(kept));
}

void Recorder::fork(const Origin& origin, TaskId child) {
  comms_[child.tid] = comms_[origin.task.tid];
  side_band(origin, PERF_RECORD_FORK, 0,
            ByteWriter().put(child.pid, origin.task.pid, child.tid, origin.task.tid, time_of(origin)));
}

void Recorder::exit(const Origin& origin, int32_t parent) {
  side_band(origin, PERF_RECORD_EXIT, 0,
            ByteWriter().put(origin.task.pid, parent, origin.task.tid, parent, time_of(origin)));
}

void Recorder::mmap(const Origin& origin, const Mapping& mapping) {
  uint16_t misc = PERF_RECORD_MISC_USER;
  ByteWriter body;
  body.put(origin.task, mapping.start, mapping.size, mapping.offset);
  if (setup_.mmap_build_ids && !mapping.build_id.empty()) {
    misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
    body.put(uint32_t(mapping.build_id.size())).raw(build_id_field(mapping.build_id));
  } else {
    constexpr uint32_t kMajor = 254, kMinor = 0;
    const uint64_t inode = mapping.anonymous() ? 0 : std::hash<std::string>()(mapping.path) % 1'000'000;
    body.put(kMajor, kMinor, inode, uint64_t{0});
    if (!mapping.build_id.empty()) build_ids_[mapping.path] = {mapping.build_id, PERF_RECORD_MISC_USER};
  }
  side_band(origin, PERF_RECORD_MMAP2, misc,
            body.put(PROT_READ | PROT_EXEC, MAP_PRIVATE).padded(mapping.path));
}

void Recorder::kernel_mmap(const Mapping& mapping, const std::string& file) {
  const TaskId host = {-1, 0};
  side_band({{buffer_tid(0), buffer_tid(0)}}, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL,
            ByteWriter().put(host, mapping.start, mapping.size, mapping.offset).padded(mapping.path));
  if (!mapping.build_id.empty()) build_ids_[file] = {mapping.build_id, PERF_RECORD_MISC_KERNEL};
}

void Recorder::itrace_start(const Origin& origin) {
  side_band(origin, PERF_RECORD_ITRACE_START, 0, ByteWriter().put(origin.task), events_[0].name);
}

void Recorder::context_switch(const Origin& origin, TaskId next) {
  const Origin arrival = {next, origin.cpu, origin.tsc};
  switch (setup_.switches) {
    case Switches::kNone:
      break;
    case Switches::kSchedSwitch: {
      constexpr uint64_t kInScheduler = 0xffff'ffff'81e0'0000;
      const int32_t tid = origin.task.tid;
      sample(origin, kSchedSwitch,
             {.ip = kInScheduler, .raw = sched_switch_payload(comms_[tid], tid, comms_[next.tid], next.tid)});
      break;
    }
    case Switches::kTask:
      if (origin.task.tid != 0) side_band(origin, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, {});
      if (next.tid != 0) side_band(arrival, PERF_RECORD_SWITCH, 0, {});
      break;
    case Switches::kCpuWide:
      side_band(origin, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT, ByteWriter().put(next));
      side_band(arrival, PERF_RECORD_SWITCH_CPU_WIDE, 0, ByteWriter().put(origin.task));
      break;
  }
}

void Recorder::sample(const Origin& origin, std::string_view event, const Sample& sample) {
  const size_t index = event_named(event);
  const perf_event_attr& attr = events_[index].attr;
  uint64_t unwritten = attr.sample_type & ~(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID);
  const auto wants = [&](uint64_t field) {
    return (std::exchange(unwritten, unwritten & ~field) & field) != 0;
  };
  ByteWriter body;
  body.put(id(index, buffer_of(origin)), sample.ip, origin.task);
  if (wants(PERF_SAMPLE_TIME)) body.put(sample_times_.emplace_back(time_of(origin)));
  if (wants(PERF_SAMPLE_ADDR)) body.put(sample.address);
  if (wants(PERF_SAMPLE_CPU)) body.put(origin.cpu, 0);
  if (wants(PERF_SAMPLE_PERIOD)) body.put(attr.sample_period);
  if (wants(PERF_SAMPLE_CALLCHAIN)) {
    body.put(sample.callchain.size());
    for (const uint64_t address : sample.callchain) body.put(address);
  }
  if (wants(PERF_SAMPLE_RAW)) {
    const uint64_t size = (sample.raw.size() + 4 + 7) / 8 * 8 - 4;
    body.put(uint32_t(size)).raw(sample.raw).align(8);
  }
  if (wants(PERF_SAMPLE_AUX)) body.put((sample.trace.size() + 7) / 8 * 8).raw(sample.trace).align(8);
  if (unwritten != 0) fail("cannot write the fields {:#x} of a sample", unwritten);
  const uint16_t mode = in_kernel(sample.ip) ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
  write(origin, record(PERF_RECORD_SAMPLE, mode, body));
}

void Recorder::trace(const Origin& origin, uint64_t offset, std::string_view bytes, bool truncated) {
  if (!setup_.snapshot) {
    const uint64_t flags = truncated ? PERF_AUX_FLAG_TRUNCATED : 0;
    side_band(origin, PERF_RECORD_AUX, 0, ByteWriter().put(offset, bytes.size(), flags), events_[0].name);
  }
  const int buffer = buffer_of(origin);
  file_.add_trace(ByteWriter().put(offset, origin.tsc, buffer, buffer_tid(buffer), buffer_cpu(buffer), 0),
                  bytes);
}

// perf copies one ring after the other, so a round's records are not in the order of their times.
void Recorder::finish_round() {
  for (ByteWriter& ring : rings_) file_.add_kernel_records(std::exchange(ring, {}));
  file_.add_user_record(kFinishedRound, {});
}

void Recorder::save(const std::string& path) {
  finish_round();
  add_features();
  file_.save(path);
}

}  // namespace ptscript::sim
