#include "print/fields.h"

#include <algorithm>

#include "base/error.h"
#include "base/words.h"
#include "print/listing.h"

namespace ptscript::print {
namespace {

namespace has = recording::sample_type;
using enum Field;

// Indexed by EventType; perf has no prefix for two of them.
constexpr std::array<std::string_view, kEventTypeCount> kPrefixes = {"hw",  "sw",    "trace", "",
                                                                     "raw", "break", "synth", ""};
constexpr std::string_view kFlags = "flags";

const FieldInfo& find_field(std::string_view name) {
  const auto found = std::ranges::find(field_table(), name, &FieldInfo::name);
  if (found != field_table().end()) return *found;
  fail("there is no field '{}' for -F{}", name, suggestion(name, field_names()));
}

bool suits(Field field, EventType type) {
  if (field == kTrace) return type == EventType::kTracepoint;
  return field != kBpfOutput || type == EventType::kSoftware || type == EventType::kTracepoint;
}

// perf judges a type of event by the first event of that type.
void drop_missing(FieldChoice::Choice& choice, const samples::Source& first, bool has_trace) {
  for (const FieldInfo& info : field_table()) {
    if (!choice.shown.has(info.field) || info.sample_type == 0 || first.attr.samples(info.sample_type))
      continue;
    if (!choice.added.has(info.field)) {
      choice.shown.set(info.field, false);
    } else if (info.need == FieldInfo::kStrict || !has_trace) {
      fail("-F asks for '{}', which was not recorded for {}", info.name, first.name);
    }
  }
  const Fields shown = choice.shown;
  if (shown.has_any({kSym, kDso}) && !first.attr.samples(has::kIp | has::kAddr)) {
    fail("-F asks for symbols, but no address was recorded for {}", first.name);
  }
  if (shown.has(kSymOff) && !shown.has(kSym))
    fail("-F has symoff without sym; add sym, or remove symoff too");
  if (shown.has_any({kSrcLine, kSrcCode}) && !shown.has(kIp)) fail("-F has srcline or srccode without ip");
}

bool is_dummy(const samples::Source& source) {
  return source.attr.type == recording::event_type::kSoftware &&
         source.attr.config == recording::software_event::kDummy;
}

}  // namespace

std::vector<std::string_view> field_names() {
  std::vector<std::string_view> names = {kFlags};
  for (const FieldInfo& info : field_table()) names.push_back(info.name);
  return names;
}

EventType type_of(const samples::Source& source, const recording::Features& features) {
  const uint32_t type = source.attr.type;
  if (type == samples::kSynthesizedType) return EventType::kSynthesized;
  if (type <= recording::event_type::kBreakpoint) return static_cast<EventType>(type);
  const std::string_view pmu = features.pmu_name(type);
  return pmu == "cpu" || pmu.starts_with("cpu_") ? EventType::kRaw : EventType::kOther;
}

FieldChoice::FieldChoice() {
  for (const FieldInfo& info : field_table()) {
    for (size_t type = 0; type < types_.size(); type++)
      types_[type].shown.set(info.field, ((info.shown_by_default >> type) & 1) != 0);
  }
}

FieldChoice FieldChoice::with_perfs_fault() const {
  FieldChoice faulty;
  faulty.mistakes_hyphen_ = true;
  for (const std::string& text : texts_) faulty.parse(text);
  return faulty;
}

void FieldChoice::parse(std::string_view text) {
  texts_.emplace_back(text);
  std::span<Choice> types = types_;
  const size_t colon = text.find(':');
  const bool for_all = colon == std::string_view::npos;
  if (!for_all) {
    const auto* prefix = std::ranges::find(kPrefixes, text.substr(0, colon));
    if (prefix == kPrefixes.end() || colon == 0) {
      fail("there is no type of event '{}' for -F; they are hw, sw, trace, raw, break and synth",
           text.substr(0, colon));
    }
    types = types.subspan(prefix - kPrefixes.begin(), 1);
    text.remove_prefix(colon + 1);
  }
  const std::vector<std::string_view> words = split(text);
  if (words.empty() && for_all) fail("-F needs some fields");
  const auto is_change = [](std::string_view word) { return word.starts_with('+') || word.starts_with('-'); };
  if (std::ranges::none_of(words, is_change)) {
    const bool adds = mistakes_hyphen_ && text.contains('-');
    for (Choice& choice : types) {
      if (!adds) choice = {.added = choice.added, .removed = choice.removed, .by_user = true};
    }
  } else if (!std::ranges::all_of(words, is_change)) {
    fail("-F {} mixes a list of fields with + and -", text);
  }

  for (std::string_view word : words) {
    const bool on = !word.starts_with('-');
    if (is_change(word)) word.remove_prefix(1);
    if (word == kFlags) {
      flags_ = on;
      continue;
    }
    const Field field = find_field(word).field;
    if (field == kMetric && on)
      throw Unsupported("the field 'metric' is not supported: it needs perf's tables of metrics");
    for (Choice& choice : types) {
      if (!suits(field, static_cast<EventType>(&choice - types_.data()))) {
        if (for_all) continue;
        fail("that type of event has no field '{}'", word);
      }
      choice.shown.set(field, on);
      choice.by_user = true;
      if (!for_all) continue;
      choice.added.set(field, on);
      choice.removed.set(field, !on);
    }
  }
}

bool FieldChoice::wants_any(Fields fields) const {
  return std::ranges::any_of(types_, [&](const Choice& choice) { return choice.shown.has_any(fields); });
}

std::array<FieldChoice::Choice, kEventTypeCount> FieldChoice::resolve(const samples::Catalog& catalog,
                                                                      const recording::Recording& recording,
                                                                      bool callchains) const {
  std::array<Choice, kEventTypeCount> types = types_;
  std::bitset<kEventTypeCount> judged;
  bool chains_so_far = false;
  for (const samples::Source& source : catalog.sources()) {
    const auto type = static_cast<size_t>(type_of(source, recording.features()));
    Choice& choice = types[type];
    chains_so_far |= source.attr.samples(has::kCallchain | has::kBranchStack);
    if (callchains && source.has_callchain && source.attr.type == recording::event_type::kTracepoint &&
        !choice.by_user && !recording.header().is_pipe) {
      for (const Field field : {kIp, kSym, kSymOff, kDso}) choice.shown.set(field, true);
    }
    if (is_dummy(source) || judged[type]) continue;
    judged[type] = true;
    drop_missing(choice, source, recording.auxtrace_info().has_value());
    // perf adds these for the events that it learns of as it reads.
    if (callchains && chains_so_far &&
        (source.kind != samples::Kind::kRecorded || recording.header().is_pipe)) {
      for (const Field field : {kIp, kSym})
        choice.shown.set(field, choice.shown.has(field) || !choice.removed.has(field));
    }
    if (choice.shown.has(kDsOff)) choice.shown.set(kDso, true);
  }
  const auto has_every_branch = [](const recording::Event& event) {
    return (event.attr.branch_sample_type & recording::branch_sample_type::kAny) != 0;
  };
  if (wants_any(kListingFields) && !recording.auxtrace_info() &&
      std::none_of(recording.events().begin(), recording.events().end(), has_every_branch)) {
    fail(
        "-F asks for the code along branch stacks, but no stack of all branches was recorded; record with "
        "-b");
  }
  if (wants(kTod) && !recording.features().clock_data) {
    fail("-F asks for 'tod', but the recording has no wall clock; record with -k CLOCK");
  }
  return types;
}

}  // namespace ptscript::print
