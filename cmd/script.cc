#include "print/script.h"

#include "base/messages.h"
#include "base/words.h"
#include "commands.h"
#include "completion.h"
#include "print/records/side_band.h"
#include "report/one_call.h"

namespace ptscript::cmd {
namespace {

using print::ScriptOptions;
using Time = samples::SequenceOptions::Time;

constexpr std::string_view kHelp = R"(usage: ptscript [COMMAND] [-i perf.data] [OPTION...]
Prints an Intel PT recording as perf script does, and takes the same options.

  ptscript --itrace=be --ns -F+flags   every branch, and decode errors
  ptscript --call-trace                calls, indented by depth
  ptscript --insn-trace=disasm         every instruction
  ptscript --itrace=i100usg            a call chain every 100 microseconds
  ptscript --itrace=b -S malloc        only the branches in one function
  ptscript --time 10.25,10.26          only that time; it seeks
  ptscript --symfs DIR                 take the binaries from DIR

{}--help-all lists every option. See also COMMAND --help, and `man ptscript`.
)";

struct Refusal {
  const char* name;
  Option::Takes takes;
  std::string_view reason;
};

constexpr std::string_view kNoScripts = "ptscript runs no Python or Perl scripts";
constexpr std::string_view kNoGuests = "ptscript does not decode guest machines";
constexpr std::array kRefusals = {
    Refusal{"script,s", Option::Takes::kValue, kNoScripts},
    Refusal{"gen-script,g", Option::Takes::kValue, kNoScripts},
    Refusal{"list,l", Option::Takes::kNothing, kNoScripts},
    Refusal{"guestmount", Option::Takes::kValue, kNoGuests},
    Refusal{"guestvmlinux", Option::Takes::kValue, kNoGuests},
    Refusal{"guestkallsyms", Option::Takes::kValue, kNoGuests},
    Refusal{"guestmodules", Option::Takes::kValue, kNoGuests},
    Refusal{"guest-code", Option::Takes::kNothing, kNoGuests},
};

// perf's shorthands for a choice of samples and fields.
void use_preset(ScriptOptions& o, std::string_view itrace, std::string_view fields) {
  o.itrace.parse(itrace);
  o.fields.parse(fields);
  o.style.nanoseconds = true;
}

void set_time_base(ScriptOptions& o, Time base) {
  const Time earlier = std::exchange(o.sequence.time, base);
  if (earlier != Time::kAbsolute && earlier != base) fail("--reltime and --deltatime exclude each other");
}

void drop_time_base(ScriptOptions& o, Time base) {
  if (o.sequence.time == base) o.sequence.time = Time::kAbsolute;
}

Arguments complete_fields(std::string_view typed) { return complete_list(typed, print::field_names()); }

Arguments complete_letters(std::string_view typed) {
  Arguments longer;
  for (const char letter : samples::Itrace::letters()) longer.push_back(std::string(typed) + letter);
  return longer;
}

Option completed(Option option, Arguments (*complete)(std::string_view)) {
  option.complete = complete;
  return option;
}

Options sample_options(ScriptOptions& o) {
  return {
      completed(optional_value("itrace", "LETTERS", "the samples to make of the trace (cxwpoIe)",
                               [&](const auto& letters) {
                                 letters.empty() ? o.itrace.add_defaults() : o.itrace.parse(letters);
                               }),
                complete_letters),
      action("no-itrace", "do not decode the trace", [&] { o.itrace.decode = false; }),
      optional_value("call-trace", "", "calls, indented by depth",
                     [&](const auto&) {
                       use_preset(o, "cewp", "-ip,-addr,-event,-period,+callindent");
                       o.style.dso_width = 50;
                     }),
      optional_value(
          "call-ret-trace", "", "calls and returns, indented by depth",
          [&](const auto&) { use_preset(o, "crewp", "-ip,-addr,-event,-period,+callindent,+flags"); }),
      optional_value("insn-trace", "raw|disasm", "every instruction",
                     [&](const std::string& form) {
                       if (!form.empty()) one_of("insn-trace", form, {"raw", "disasm"});
                       use_preset(o, "i0nse",
                                  form == "disasm" ? "+disasm,-event,-period" : "+insn,-event,-period");
                     }),
      optional_value("usdt", "PATTERN", "a sample for each pass of a USDT probe",
                     [&](const std::string& pattern) { o.probes = pattern.empty() ? "*" : pattern; }),
  };
}

Options line_options(ScriptOptions& o) {
  Options options = {
      completed(value("fields,F", "[TYPE:]LIST", "the fields to print; + and - change the usual ones",
                      [&](const auto& list) { o.fields.parse(list); }),
                complete_fields),
      value("compat", "VERSION", "spell lines as that perf does (as the recorder did)",
            [&](const auto& version) { o.dialect = print::Dialect::of(version); }),
      action("reltime", "times since the first line", [&] { set_time_base(o, Time::kRelative); }),
      action("deltatime", "times since the line before", [&] { set_time_base(o, Time::kDelta); }),
      action("no-reltime", "", [&] { drop_time_base(o, Time::kRelative); }),
      action("no-deltatime", "", [&] { drop_time_base(o, Time::kDelta); }),
      optional_value("xed", "", "disassemble the insn field",
                     [&](const auto&) { o.style.disassemble_bytes = true; }),
      action("hide-call-graph,G", "print no call chains", [&] { o.style.callchains = false; }),
      action("no-hide-call-graph", "", [&] { o.style.callchains = true; }),
      value("addr2line", "PATH", "",
            [](const auto&) { note("--addr2line has no effect: ptscript reads DWARF itself"); }),
      number("max-stack", "the most frames of a call chain (127)", 0, ~0U,
             [&](uint64_t count) { o.style.max_stack = count; }),
      number("max-blocks", "the most blocks of brstackinsn", 0, ~0U,
             [&](uint64_t count) { o.style.max_blocks = count; }),
      value("stop-bt", "SYMBOLS", "end call chains at these functions",
            [&](const std::string& list) {
              for (const std::string_view name : split(list)) o.style.stop_at.emplace_back(name);
            }),
  };
  add_switch(options, "per-event-dump", o.file_per_event, "write each event's lines to FILE.EVENT.dump");
  add_switch(options, "ns", o.style.nanoseconds, "times in nanoseconds");
  add_switch(options, "Latency,L", o.style.latency, "narrower comm and cpu fields");
  add_switch(options, "demangle", o.demangle, "demangle names (on; --no-demangle)");
  add_switch(options, "inline", o.style.inlines, "show inlined functions in call chains (on; --no-inline)");
  add_switch(options, "full-source-path", o.style.full_source_path, "whole paths in srcline");
  add_switch(options, "show-kernel-path", o.style.kernel_path, "name the kernel's file in dso");
  return options;
}

// perf chooses between two libraries. ptscript has an unwinder of its own, which gives libdw's frames.
void check_unwind_style(const std::string& list) {
  for (const std::string_view style : split(list)) one_of("unwind-style", style, {"libdw", "libunwind"});
  if (!list.starts_with("libdw"))
    throw Unsupported(
        fmt::format("--unwind-style={} is not supported: ptscript unwinds as libdw does", list));
}

Options recorded_options(ScriptOptions& o) {
  Options options = bpf_options(o.bpf);
  options.push_back(value("unwind-style", "libdw", "the only style there is", check_unwind_style));
  add_switch(options, "merge-callchains", o.recorded.merge_callchains,
             "join deferred call chains to their samples (on; --no-merge-callchains)");
  add_switch(options, "stitch-lbr", o.recorded.stitch_lbr, "lengthen LBR call chains from earlier samples");
  add_switch(options, "verbose,v", o.style.verbose,
             "show how return addresses are signed, and more of --list-dlfilters");
  return options;
}

Options selection_options(ScriptOptions& o) {
  samples::Selection& only = o.selection;
  Options options = {
      number("addr-range", "bytes from each address of -S", 0, ~0U,
             [&](uint64_t size) { only.set_address_range(size); }),
      value("graph-function", "LIST", "only what runs under these functions",
            [&](const auto& list) { o.sequence.graph_functions.add(list); }),
      text("time", "RANGES", "only these times: START,STOP or percentages", o.times),
      value("shard", "K/N", "only the Kth of N parts of the output",
            [&](const auto& part) { o.shard = samples::Shard::parse(part); }),
      text("switch-on", "EVENT", "print from a sample of this event on", o.sequence.switch_on),
      text("switch-off", "EVENT", "and until a sample of this one", o.sequence.switch_off),
      text("dlfilter", "FILE", "only what this shared object lets through", o.dlfilter.file),
      value("dlarg", "TEXT", "an argument for it",
            [&](const auto& word) { o.dlfilter.arguments.push_back(word); }),
      action("all-cpus,a", "",
             [] { note("--all-cpus has no effect: it is for `perf script record`, and all CPUs are read"); }),
  };
  add_switch(options, "debug-mode,d", o.checks_order, "print no samples, and check their order in time");
  add_switch(options, "show-on-off-events", o.sequence.show_switch_samples,
             "print those two samples as well");
  std::ranges::move(filter_options(only), std::inserter(options, options.begin()));
  return options;
}

Options record_options(ScriptOptions& o) {
  Options options = {
      action("dump-raw-trace,D", "every record and packet, in order of time", [&] { o.dump = true; }),
      action("dump-unsorted-raw-trace", "the same, in the order of the file",
             [&] {
               o.dump = true;
               o.input.order = recording::Order::kFile;
             }),
  };
  add_switch(options, "header", o.header.header, "begin with the recording's header");
  add_switch(options, "header-only", o.header.header_only, "print only that");
  add_switch(options, "show-info,I", o.header.full, "with all its details");
  for (const print::ShowOption& show : print::show_options()) {
    options.push_back(action(std::string(show.name), show.help, [&] {
      o.shown_records.insert(show.types.begin(), show.types.end());
      if (show.needs_file_order) o.input.order = recording::Order::kFile;
    }));
    options.push_back(action(fmt::format("no-{}", show.name), "", [&] {
      for (const recording::RecordType type : show.types) o.shown_records.erase(type);
      if (show.needs_file_order && !o.dump) o.input.order = recording::Order::kTime;
    }));
  }
  return options;
}

}  // namespace

std::string overview(std::string_view commands) { return fmt::format(kHelp, commands); }

int script(const Arguments& arguments) {
  ScriptOptions chosen;
  Options options = input_options(chosen.input);
  for (const auto& group :
       {sample_options, line_options, recorded_options, selection_options, record_options}) {
    append(options, group(chosen));
  }
  report::Scope scope;
  options.push_back(call_option(scope));
  for (const Refusal& refusal : kRefusals) {
    options.push_back({refusal.name, refusal.takes, "", "", [&](const auto&) {
                         throw Unsupported(fmt::format("--{} is not supported: {}",
                                                       split(refusal.name).front(), refusal.reason));
                       }});
  }
  options.push_back(action("list-dlfilters", "list the filters for --dlfilter",
                           [&] { print_and_stop(samples::list_dlfilters(chosen.style.verbose)); }));
  options.push_back(action("help,h", "", [] { print_and_stop(overview("")); }));
  options.push_back(action("help-all", "", [&] { print_and_stop(describe(options)); }));
  options.push_back(action("version", "", [] { print_and_stop("ptscript " PTSCRIPT_VERSION "\n"); }));
  if (const Arguments others = parse(arguments, options); !others.empty()) {
    const auto word = std::ranges::find(arguments, others.front());
    if (word != arguments.begin() && word[-1] == "--itrace")
      throw Unsupported(fmt::format("--itrace takes its letters after '=', as in --itrace={}", *word));
    throw Unsupported(
        fmt::format("'{}' is no option, and {}; a command comes first, and a recording is given with -i",
                    others.front(), kNoScripts));
  }
  if (scope.under) chosen.filter = std::make_unique<report::OneCall>(scope);
  return print::run_script(std::move(chosen)) ? kWhole : kPartial;
}

}  // namespace ptscript::cmd
