#include "samples/catalog.h"

#include <fnmatch.h>
#include <linux/perf_event.h>

#include "base/messages.h"
#include "recording/event_names.h"

namespace ptscript::samples {
namespace {

namespace type = recording::event_type;
namespace field = recording::sample_type;
using trace::Config;

// perf numbers the events that it makes from this far above the trace's own id.
constexpr uint64_t kIdOffset = 1'000'000'000;

struct Synthesized {
  Kind kind;
  const char* name;  // null if the attribute names it
  uint32_t type;
  uint64_t config;
  uint64_t fields;
  bool Itrace::* wanted;
  bool Config::* needs = nullptr;
};

constexpr std::array kSynthesized = {
    Synthesized{Kind::kBranch, nullptr, type::kHardware, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
                field::kPeriod | field::kAddr, &Itrace::branches},
    Synthesized{Kind::kInstruction, nullptr, type::kHardware, PERF_COUNT_HW_INSTRUCTIONS, field::kPeriod,
                &Itrace::instructions},
    Synthesized{Kind::kCycles, nullptr, type::kHardware, PERF_COUNT_HW_CPU_CYCLES, field::kPeriod,
                &Itrace::cycles},
    Synthesized{Kind::kTransaction, "transactions", type::kHardware, PERF_COUNT_HW_INSTRUCTIONS, 0,
                &Itrace::transactions},
    Synthesized{Kind::kPtwrite, "ptwrite", kSynthesizedType, 0, field::kRaw, &Itrace::ptwrites},
    Synthesized{Kind::kRatio, "cbr", kSynthesizedType, 5, field::kRaw, &Itrace::power},
    Synthesized{Kind::kPsb, "psb", kSynthesizedType, 6, field::kRaw, &Itrace::power},
    Synthesized{Kind::kMwait, "mwait", kSynthesizedType, 1, field::kRaw, &Itrace::power,
                &Config::power_events},
    Synthesized{Kind::kPowerEntry, "pwre", kSynthesizedType, 2, field::kRaw, &Itrace::power,
                &Config::power_events},
    Synthesized{Kind::kExecutionStop, "exstop", kSynthesizedType, 3, field::kRaw, &Itrace::power,
                &Config::power_events},
    Synthesized{Kind::kPowerExit, "pwrx", kSynthesizedType, 4, field::kRaw, &Itrace::power,
                &Config::power_events},
    Synthesized{Kind::kControlFlow, "evt", kSynthesizedType, 7, field::kRaw, &Itrace::interrupts,
                &Config::events},
    Synthesized{Kind::kInterruptFlag, "iflag", kSynthesizedType, 8, field::kRaw, &Itrace::interrupts,
                &Config::reports_iflag},
};

// What the attributes of all that is made from a trace have in common.
recording::Attr common_attr(const Config& trace, const Itrace& itrace) {
  using enum recording::AttrFlag;
  const recording::Attr& traced = trace.event->attr;
  recording::Attr attr{.size = traced.size, .sample_period = 1, .read_format = traced.read_format};
  attr.sample_type = traced.sample_type & (field::kId | field::kStreamId | field::kIdentifier | field::kAddr |
                                           (trace.per_cpu ? field::kCpu : 0));
  attr.sample_type |= field::kIp | field::kTid | (trace.timed && !itrace.untimed ? field::kTime : 0);
  for (const auto flag :
       {kExcludeUser, kExcludeKernel, kExcludeHv, kExcludeHost, kExcludeGuest, kSampleIdAll}) {
    attr.flags |= traced.flags & uint64_t{1} << static_cast<unsigned>(flag);
  }
  return attr;
}

}  // namespace

bool Source::is_branches() const {
  return attr.type == type::kHardware && attr.config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS &&
         attr.sample_period == 1;
}

bool Source::addr_is_code() const {
  return is_branches() || (attr.type == type::kSoftware && (attr.config == PERF_COUNT_SW_PAGE_FAULTS ||
                                                            attr.config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                                            attr.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ));
}

Catalog::Catalog(const recording::Recording& recording, const Config* trace, const Itrace& itrace,
                 const binary::Library& library, const std::optional<std::string>& probes) {
  for (const recording::Event& event : recording.events()) {
    Source& source = add(Kind::kRecorded, event.name, event.attr);
    source.is_off_cpu = event.is_off_cpu();
    source.has_callchain |= source.is_off_cpu || (trace != nullptr && itrace.add_callchain);
    if (trace != nullptr && itrace.pebs && event.attr.has(recording::AttrFlag::kAuxOutput) &&
        of(Kind::kPebs) == nullptr)
      by_kind_[static_cast<size_t>(Kind::kPebs)] = &source;
  }
  recorded_count_ = sources_.size();
  if (trace == nullptr) return;
  add_synthesized(recording, *trace, itrace);
  if (probes) add_probes(common_attr(*trace, itrace), library, *probes);
}

Source& Catalog::add(Kind kind, std::string_view name, const recording::Attr& attr) {
  return sources_.emplace_back(Source{.index = sources_.size(),
                                      .kind = kind,
                                      .name = printable(name),
                                      .attr = attr,
                                      .has_callchain = attr.samples(field::kCallchain)});
}

void Catalog::add_synthesized(const recording::Recording& recording, const Config& trace,
                              const Itrace& itrace) {
  uint64_t id = (trace.event->ids.empty() ? 0 : trace.event->ids.front()) + kIdOffset;
  for (const Synthesized& one : kSynthesized) {
    if (!(itrace.*one.wanted) || (one.needs != nullptr && !(trace.*one.needs))) continue;
    recording::Attr attr = common_attr(trace, itrace);
    attr.type = one.type;
    attr.config = one.config;
    attr.sample_type |= one.fields;
    if (one.kind != Kind::kBranch && itrace.callchain) attr.sample_type |= field::kCallchain;
    if (one.kind != Kind::kBranch && itrace.last_branches) attr.sample_type |= field::kBranchStack;
    if (one.kind == Kind::kInstruction || one.kind == Kind::kCycles) {
      attr.sample_period =
          itrace.unit == Itrace::Unit::kNanoseconds ? trace.scale.ticks_in(itrace.period) : itrace.period;
    }
    Source& source =
        add(one.kind, one.name != nullptr ? one.name : name_from(attr, recording.features()), attr);
    source.id = id++;
    by_kind_[static_cast<size_t>(one.kind)] = &source;
  }
}

void Catalog::add_probes(const recording::Attr& attr, const binary::Library& library,
                         const std::string& pattern) {
  std::map<std::string, const Source*> by_name;
  for (const binary::Image* image : library.images()) {
    for (const binary::Probe& probe : image->probes()) {
      const std::string name = "sdt_" + probe.provider + ":" + probe.name;
      const auto matches = [&](size_t from) { return fnmatch(pattern.c_str(), &name[from], 0) == 0; };
      if (!matches(0) && !matches(name.find('_') + 1) && !matches(name.size() - probe.name.size())) continue;
      const Source*& source = by_name[name];
      if (source == nullptr) source = &add(Kind::kProbe, name, attr);
      probes_[{image, probe.offset}] = source;
    }
  }
  if (probes_.empty()) note("no USDT probe matches '{}'; `ptscript info --probes` lists them", pattern);
}

const Source* Catalog::probe_within(const code::Site& site, uint64_t size) const {
  const auto first = probes_.lower_bound({site.image, site.offset});
  const bool within =
      first != probes_.end() && first->first.first == site.image && first->first.second - site.offset < size;
  return within ? first->second : nullptr;
}

}  // namespace ptscript::samples
