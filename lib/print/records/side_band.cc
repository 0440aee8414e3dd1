#include "print/records/side_band.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "base/messages.h"
#include "base/seconds.h"
#include "print/records/spelling.h"

namespace ptscript::print {
namespace {

using namespace recording;

// One overload for each body that has details.
struct Details {
  std::string& out;
  const Record& record;
  std::string_view symbol;

  void operator()(const Mmap& mmap) const {
    append(out, " {}/{}: [{}({}) @ {}", mmap.pid, mmap.tid, alternate_hex(mmap.start),
           alternate_hex(mmap.size), alternate_hex(mmap.file_offset));
    const bool runs = (mmap.prot & PROT_EXEC) != 0;
    if (record.type == RecordType::kMmap)
      return append(out, "]: {} {}\n", runs ? 'x' : 'r', printable(mmap.path));
    if ((record.misc & misc::kMmapBuildId) != 0) {
      out += " <";
      for (const uint8_t byte : mmap.build_id) append(out, "{:02x}", byte);
      out += '>';
    } else {
      append(out, " {:02x}:{:02x} {} {}", mmap.major, mmap.minor, mmap.inode, mmap.generation);
    }
    append(out, "]: {}{}{}{} {}\n", (mmap.prot & PROT_READ) != 0 ? 'r' : '-',
           (mmap.prot & PROT_WRITE) != 0 ? 'w' : '-', runs ? 'x' : '-',
           (mmap.flags & MAP_SHARED) != 0 ? 's' : 'p', printable(mmap.path));
  }

  void operator()(const Comm& comm) const {
    append(out, "{}: {}:{}/{}\n", comm.exec ? " exec" : "", printable(comm.name), comm.pid, comm.tid);
  }

  void operator()(const Task& task) const {
    append(out, "({}:{}):({}:{})\n", task.pid, task.tid, task.parent_pid, task.parent_tid);
  }

  void operator()(const Switch& change) const {
    append(out, " {:<11}", !change.out ? "IN" : change.preempted ? "OUT preempt" : "OUT");
    if (change.cpu_wide) {
      append(out, "  {} pid/tid: {:5}/{:<5}", change.out ? "next" : "prev", change.other_pid,
             change.other_tid);
    }
    out += '\n';
  }

  void operator()(const Namespaces& namespaces) const {
    constexpr auto kKinds =
        std::to_array<std::string_view>({"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"});
    const size_t count = namespaces.links.size() / 2;
    append(out, " {}/{} - nr_namespaces: {}\n\t\t[", namespaces.pid, namespaces.tid, count);
    for (size_t i = 0; i < count; i++) {
      if (i > 0) out += i % 4 == 0 ? ", \n\t\t " : ", ";
      append(out, "{}/{}: {}/{}", i, name_at(kKinds, i, "UNKNOWN"), namespaces.links[2 * i],
             alternate_hex(namespaces.links[2 * i + 1]));
    }
    out += "]\n";
  }

  void operator()(const Cgroup& cgroup) const {
    append(out, " cgroup: {} {}\n", cgroup.id, printable(cgroup.path));
  }

  void operator()(const Lost& lost) const { append(out, " lost {}\n", lost.count); }

  void operator()(const Aux& aux) const {
    append(out, " offset: {} size: {} flags: {} [{}{}{}{}]\n", alternate_hex(aux.offset),
           alternate_hex(aux.size), alternate_hex(aux.flags), aux.truncated() ? "T" : "",
           aux.overwrite() ? "O" : "", aux.partial() ? "P" : "", aux.collision() ? "C" : "");
  }

  void operator()(const ItraceStart& start) const {
    append(out, " pid: {} tid: {}\n", static_cast<uint32_t>(start.pid), static_cast<uint32_t>(start.tid));
  }

  void operator()(const AuxOutputHwId& id) const { append(out, " hw_id: {}\n", alternate_hex(id.hw_id)); }

  void operator()(const Ksymbol& ksymbol) const {
    append(out, " addr {:x} len {} type {} flags {:#x} name {}\n", ksymbol.address, ksymbol.size,
           ksymbol.type, ksymbol.flags, printable(ksymbol.name));
  }

  void operator()(const BpfEvent& event) const {
    append(out, " type {}, flags {}, id {}\n", event.type, event.flags, event.id);
  }

  void operator()(const BpfMetadata& metadata) const {
    append(out, " prog {}\n", printable(metadata.program));
    size_t index = 0;
    for (const auto& [key, value] : metadata.values) {
      append(out, "  entry {}: {:>20} = {}\n", index++, printable(key), printable(value));
    }
  }

  void operator()(const TextPoke& poke) const {
    append(out, " {:x} {} old len {} new len {}\n", poke.address, symbol, poke.old_bytes.size(),
           poke.new_bytes.size());
    append_poked("Old", poke.old_bytes);
    append_poked("New", poke.new_bytes);
  }

  void append_poked(std::string_view age, Bytes bytes) const {
    for (size_t start = 0; start < bytes.size(); start += 16) {
      append(out, "            {} bytes:", age);
      append_spaced_bytes(out, bytes.subspan(start, std::min<size_t>(16, bytes.size() - start)));
      out += '\n';
    }
  }
};

}  // namespace

std::span<const ShowOption> show_options() {
  using enum RecordType;
  static const std::vector<ShowOption> options{
      {"show-task-events", "show forks, exits and new names of threads", {kComm, kFork, kExit}},
      {"show-mmap-events", "show new mappings", {kMmap, kMmap2}},
      {"show-switch-events", "show context switches", {kSwitch, kSwitchCpuWide}},
      {"show-namespace-events", "show the namespaces of threads", {kNamespaces}},
      {"show-cgroup-events", "show new cgroups", {kCgroup}},
      {"show-lost-events", "show where records were lost", {kLost}},
      {"show-round-events", "show the recorder's rounds, with all in file order", {kFinishedRound}, true},
      {"show-bpf-events",
       "show BPF programs and kernel symbols that come and go",
       {kKsymbol, kBpfEvent, kBpfMetadata}},
      {"show-text-poke-events", "show changes to the kernel's code", {kKsymbol, kTextPoke}},
  };
  return options;
}

std::optional<LineStart> line_start_of(const Record& record) {
  if (record.event == nullptr) return std::nullopt;
  LineStart start{record.id, record.id.pid, record.id.tid};
  uint64_t own_time = 0;
  std::visit(
      [&](const auto& body) {
        if constexpr (requires { body.pid + body.tid; }) {
          start.pid = body.pid;
          start.tid = body.tid;
        }
        if constexpr (requires { body.parent_pid; }) own_time = body.time;
      },
      record.body);
  if (!record.event->attr.has(AttrFlag::kSampleIdAll)) {
    start.id = {.pid = start.pid, .tid = start.tid, .cpu = 0, .time = own_time};
  }
  return start;
}

bool append_details(std::string& out, const Record& record, std::string_view symbol) {
  const Details details{out, record, symbol};
  return std::visit(
      [&](const auto& body) {
        constexpr bool kHasDetails = std::invocable<Details, decltype(body)>;
        if constexpr (kHasDetails) details(body);
        return kHasDetails;
      },
      record.body);
}

void append_side_band(std::string& out, const Record& record, std::string_view symbol) {
  append(out, "PERF_RECORD_{}", name_of(record.type));
  if (!append_details(out, record, symbol)) out += '\n';
}

void append_auxtrace_error(std::string& out, const AuxtraceError& error) {
  append(out, " {} error type {} time ", error.type == 1 ? "instruction trace" : "unknown AUX", error.type);
  if (error.time == 0) {
    out += '0';
  } else {
    append(out, "{}.{:09}", error.time / kSecond, error.time % kSecond);
  }
  if (error.machine_pid != 0) append(out, " machine_pid {} vcpu {}", error.machine_pid, error.vcpu);
  append(out, " cpu {} pid {} tid {} ip {} code {}: {}\n", error.cpu, error.pid, error.tid,
         alternate_hex(error.ip), error.code, printable(error.message));
}

}  // namespace ptscript::print
