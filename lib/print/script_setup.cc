#include "print/script_setup.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/messages.h"

namespace ptscript::print {
namespace {

bool needs_stacks(const ScriptOptions& options) {
  return options.itrace.callchain || options.itrace.add_callchain || options.sequence.call_indent ||
         !options.sequence.graph_functions.empty();
}

// Whether the walk can leave out branches for where they are. Counts and stacks must see them all, and the
// symbols of a thread that is not selected are not to be read.
bool selects_early(const ScriptOptions& options) {
  return options.selection.judges_places() && !options.selection.judges_contexts() &&
         options.itrace.skip == 0 && !options.checks_order && !needs_stacks(options);
}

// The coarsest that has all that the options need, but for the branches that are chosen one by one.
trace::Grain grain_for(const ScriptOptions& options, samples::Period period, bool cycles) {
  using enum trace::Grain;
  const samples::Itrace& itrace = options.itrace;
  if (period.kind == samples::Period::Kind::kEvery) return kInstructions;
  if (period.kind == samples::Period::Kind::kInstructions || cycles || options.probes ||
      (options.filter && options.filter->needs_blocks()))
    return kBlocks;
  if ((itrace.branch_flags() == code::flag::kBranch && !selects_early(options)) || itrace.last_branches ||
      itrace.add_last_branches || itrace.log || options.filter)
    return kBranches;
  return needs_stacks(options) ? kCalls : kEvents;
}

}  // namespace

bool wants_instructions(const ScriptOptions& options) {
  return options.fields.wants_any({Field::kInsn, Field::kInsnLen, Field::kDisasm}) ||
         !options.dlfilter.file.empty();
}

void complete(ScriptOptions& options, const recording::Recording& recording) {
  options.style.dialect = options.dialect.value_or(Dialect::of_recorder(recording.features().perf_version));
  if (options.input.recovery != trace::Recovery::kPerf) options.style.dialect.lowest_dwarf_address = 0;
  if (options.input.recovery == trace::Recovery::kPerf) options.fields = options.fields.with_perfs_fault();
  options.style.flags = options.fields.wants_flags();
  options.input.binaries.demangling =
      options.demangle ? options.style.dialect.demangling : binary::Demangling::none;
  if (!options.itrace.given && !options.probes) options.itrace.add_defaults();
  if (!options.itrace.given && options.probes) options.itrace.errors = true;
  if (options.itrace.callchain || options.itrace.add_callchain) options.style.callchains = true;
  if (options.itrace.callchain)
    options.style.max_stack = std::max<size_t>(options.style.max_stack, options.itrace.callchain_size);
  const bool has_chains = !recording.auxtrace_info() || options.itrace.callchain;
  options.input.inlines = has_chains && options.style.callchains && options.style.inlines;
  if (options.fields.wants(Field::kAccess) && options.bpf.objects.empty())
    fail("-F asks for 'access', which needs the program's object file; give it with --bpf-object");
  if (!options.fields.wants(Field::kAccess) && !options.bpf.objects.empty())
    note("--bpf-object shows nothing without -F+access");
  options.recorded.instructions = wants_instructions(options);
  options.sequence.periods = options.fields.wants(Field::kPeriod);
  options.sequence.call_indent = options.fields.wants(Field::kCallIndent);
  options.sequence.one_by_one = options.file_per_event;
  const auto has_cpu = [](const recording::Event& event) {
    return event.attr.samples(recording::sample_type::kCpu);
  };
  if (options.selection.judges_cpus() &&
      std::none_of(recording.events().begin(), recording.events().end(), has_cpu))
    fail("-C cannot choose, since the recording names no CPUs; record with --sample-cpu");
  if (options.shard.count > 1 &&
      (options.dump || options.file_per_event || options.itrace.log || options.filter)) {
    fail("--shard cannot divide -D, --call, --per-event-dump or --itrace=d");
  }
  if (options.input.order == recording::Order::kFile && !options.dump && options.itrace.decode &&
      recording.auxtrace_info()) {
    fail("--show-round-events leaves the records unsorted, so a trace cannot be decoded; add --no-itrace");
  }
}

std::unique_ptr<trace::Trace> open_trace(const samples::Session& session, const ScriptOptions& options,
                                         const samples::TimeRanges& times) {
  const samples::Itrace& itrace = options.itrace;
  const std::optional<trace::Config> config =
      itrace.decode && !options.dump ? trace::read_config(session.recording()) : std::nullopt;
  if (!config) return nullptr;
  const samples::Period period = samples::Period::of(itrace, *config);
  trace::Options walk{
      .quick = itrace.quick,
      .untimed = itrace.untimed,
      .period = period.kind == samples::Period::Kind::kTicks ? period.length : 0,
      .cycles = itrace.cycles || options.fields.wants(Field::kIpc) || !options.dlfilter.file.empty(),
      .stale_instructions = wants_instructions(options),
      .windows = times.in_ticks(config->scale)};
  walk.grain = grain_for(options, period, walk.cycles);
  if (walk.grain < trace::Grain::kBranches && itrace.branches) {
    walk.wants_branch = [&, wanted = itrace.branch_flags()](const code::Site& site, code::Flags flags) {
      return (flags & wanted) != 0 && (!selects_early(options) || options.selection.may_allow(site));
    };
  }
  // perf leaves the other CPUs out. But a thread's stack goes with it from one to another.
  const bool follows_threads =
      options.filter || (options.input.recovery == trace::Recovery::kSafe &&
                         (needs_stacks(options) || itrace.last_branches || itrace.add_last_branches));
  if (options.selection.judges_cpus() && !follows_threads)
    walk.wants_cpu = [&](int32_t cpu) { return options.selection.allows_cpu(cpu); };
  const bool names =
      options.fields.wants(Field::kSym) || !options.selection.symbols().empty() || needs_stacks(options);
  if (names && (itrace.branches || itrace.samples_instructions()))
    session.expect_names(needs_stacks(options));
  return session.open_trace(std::move(walk));
}

void refuse_unsupported(const recording::Recording& recording, const ScriptOptions& options) {
  try {
    if (recording.features().has(recording::Feature::kStat))
      throw Unsupported(
          fmt::format("{} was written by perf stat, whose data is not supported", recording.path()));
    if (options.itrace.decode && !options.dump) trace::read_config(recording);
  } catch (Unsupported& refusal) {
    // The copy of a pipe has no name.
    const int input = recording.files().front().file.descriptor();
    if (struct stat status{}; fstat(input, &status) == 0 && status.st_nlink == 0)
      refusal.piped_input = dup(input);
    throw;
  }
}

}  // namespace ptscript::print
