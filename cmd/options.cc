#include "options.h"

#include <getopt.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/output.h"
#include "base/words.h"
#include "completion.h"

namespace ptscript::cmd {
namespace {

using Takes = Option::Takes;

constexpr unsigned kMaxJobs = 1024;

std::string_view long_name(std::string_view name) { return name.substr(0, name.find(',')); }

void set_symfs(binary::Options& binaries, std::string_view value) {
  binaries.symfs_layout =
      value.ends_with(",flat") ? binary::SymfsLayout::flat : binary::SymfsLayout::hierarchy;
  if (value.ends_with(",flat") || value.ends_with(",hierarchy")) value = value.substr(0, value.rfind(','));
  binaries.symfs = value;
}

void set_recovery(trace::Recovery& recovery, const std::string& value) {
  if (value != "safe" && value != "perf") fail("bad --recovery={}: it is safe or perf", value);
  recovery = value == "perf" ? trace::Recovery::kPerf : trace::Recovery::kSafe;
}

// Something like it may be an option of a newer perf.
[[noreturn]] void refuse_long_option(std::string_view given, const Options& options) {
  const std::string_view name = given.substr(2, given.find('=') - 2);
  std::vector<std::string_view> names;
  std::string matches;
  for (const Option& option : options) {
    names.push_back(long_name(option.name));
    if (names.back().starts_with(name)) matches += fmt::format(" --{}", names.back());
  }
  if (!matches.empty()) fail("--{} could be any of{}", name, matches);
  if (name.starts_with("no-") && std::ranges::count(names, name.substr(3)) != 0)
    throw Unsupported(fmt::format("--{} is not supported: leave out --{} instead", name, name.substr(3)));
  throw Unsupported(fmt::format("there is no option --{}{}", name, suggestion(name, names)));
}

}  // namespace

void add_switch(Options& options, const std::string& name, bool& value, std::string_view help) {
  options.push_back(action(name, help, [&value] { value = true; }));
  options.push_back(action(fmt::format("no-{}", long_name(name)), "", [&value] { value = false; }));
}

Option action(std::string name, std::string_view help, std::function<void()> act) {
  return {std::move(name), Takes::kNothing, "", help, [act = std::move(act)](const std::string&) { act(); }};
}

Option value(std::string name, std::string_view value_name, std::string_view help, Apply apply) {
  return {std::move(name), Takes::kValue, value_name, help, std::move(apply)};
}

Option optional_value(std::string name, std::string_view value_name, std::string_view help, Apply apply) {
  return {std::move(name), Takes::kOptionalValue, value_name, help, std::move(apply)};
}

Option text(std::string name, std::string_view value_name, std::string_view help, std::string& into) {
  return value(std::move(name), value_name, help, [&into](const std::string& given) { into = given; });
}

Option number(std::string name, std::string_view help, uint64_t least, uint64_t most,
              std::function<void(uint64_t)> apply) {
  auto read = [=, name = std::string(long_name(name)), apply = std::move(apply)](const std::string& given) {
    const auto parsed = given.starts_with("0x") ? to_number(given.substr(2), 16) : to_number(given);
    if (!parsed || *parsed < least || *parsed > most)
      fail("bad --{}={}: it is a number from {} to {}", name, given, least, most);
    apply(*parsed);
  };
  return value(std::move(name), "N", help, std::move(read));
}

Options bpf_options(samples::BpfOptions& bpf) {
  return {value("bpf-object", "FILE", "the object of a recorded BPF program, for its member accesses",
                [&](const std::string& path) { bpf.objects.push_back(path); }),
          text("btf", "FILE", "the traced kernel's BTF", bpf.btf)};
}

Options input_options(samples::InputOptions& input) {
  if (struct stat status{}; fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode)) input.path = "-";
  binary::Options& binaries = input.binaries;
  Options options = {
      text("input,i", "FILE", "the recording, or - for a pipe (perf.data)", input.path),
      value("symfs", "DIR[,flat]", "look for binaries under this folder",
            [&](const auto& dir) { set_symfs(binaries, dir); }),
      text("buildid-dir", "DIR", "perf's build-id cache (~/.debug)", binaries.build_id_dir),
      text("vmlinux,k", "FILE", "the kernel's ELF file", binaries.vmlinux),
      text("kallsyms", "FILE", "the kernel's symbols", binaries.kallsyms),
      number("jobs,j", "threads to use (one for each core)", 1, kMaxJobs,
             [&](uint64_t count) { input.jobs = count; }),
      value("recovery", "safe|perf", "after a decode error, make up nothing, or guess as perf does",
            [&](const auto& how) { set_recovery(input.recovery, how); }),
      number("chunk-size", "", 1, 1 << 30, [&](uint64_t size) { input.chunk_size = size; }),
      // ptscript never refuses a file for its owner, so there is nothing to force.
      action("force,f", "", [] {}),
      action("no-force", "", [] {}),
  };
  add_switch(options, "demangle-kernel", binaries.demangle_kernel, "demangle the kernel's symbols too");
  add_switch(options, "progress", input.progress, "show a bar during a long run (on; --no-progress)");
  return options;
}

Options filter_options(samples::Selection& only) {
  return {
      value("cpu,C", "LIST", "only these CPUs", [&](const auto& list) { only.add_cpus(list); }),
      value("comms,c", "LIST", "only these commands", [&](const auto& list) { only.add_comms(list); }),
      value("pid", "LIST", "only these processes", [&](const auto& list) { only.add_pids(list); }),
      value("tid", "LIST", "only these threads", [&](const auto& list) { only.add_tids(list); }),
      value("dsos", "LIST", "only these files", [&](const auto& list) { only.add_dsos(list); }),
      value("symbols,S", "LIST", "only these functions or addresses",
            [&](const auto& list) { only.add_symbols(list); }),
  };
}

Option call_option(report::Scope& scope) {
  return value("call", "FUNCTION:N", "only the Nth call of a function, as `ptscript calls` counts",
               [&](const auto& call) {
                 if (scope.under) fail("--call excludes --under, and another --call");
                 scope.choose_call(call);
               });
}

// getopt_long reads a command line as perf does: an option that needs a value takes the next word whatever it
// looks like, one that may have a value takes it only after "=", and a name may be cut short.
Arguments parse(const Arguments& arguments, const Options& options) {
  if (asks_for_completion(arguments)) print_and_stop(completions(options, arguments[1], arguments[2]));
  constexpr int kOther = 1, kFirstOption = 256;
  std::string letters = "-:";
  std::vector<std::string> names;
  names.reserve(options.size());
  std::vector<option> table;
  for (const Option& one : options) {
    const std::string& name = names.emplace_back(long_name(one.name));
    const bool has_letter = name.size() < one.name.size();
    if (has_letter) letters += one.name.back() + std::string(one.takes == Takes::kValue ? ":" : "");
    const int takes = one.takes == Takes::kNothing ? no_argument
                      : one.takes == Takes::kValue ? required_argument
                                                   : optional_argument;
    table.push_back({name.c_str(), takes, nullptr,
                     has_letter ? one.name.back() : kFirstOption + static_cast<int>(table.size())});
  }
  table.emplace_back();
  const auto index_of = [&](int code) -> size_t {
    return std::ranges::find(table, code, &option::val) - table.begin();
  };

  Arguments words = arguments;
  words.insert(words.begin(), "ptscript");
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  const int count = static_cast<int>(argv.size());
  argv.push_back(nullptr);

  Arguments others;
  optind = 0;
  for (int code = 0;
       (code = getopt_long(count, argv.data(), letters.c_str(), table.data(), nullptr)) != -1;) {
    if (code == kOther) {
      others.emplace_back(optarg);
    } else if (code != '?' && code != ':') {
      options[index_of(code)].apply(optarg != nullptr ? optarg : "");
    } else if (optopt == 0) {
      refuse_long_option(words[optind - 1], options);
    } else if (index_of(optopt) < names.size()) {
      fail("--{} {}", names[index_of(optopt)], code == ':' ? "needs a value" : "takes no value");
    } else {
      throw Unsupported(fmt::format("there is no option -{}", static_cast<char>(optopt)));
    }
  }
  others.insert(others.end(), words.begin() + optind, words.end());
  return others;
}

std::string describe(const Options& options) {
  std::string lines;
  for (const Option& option : options) {
    if (option.help.empty()) continue;
    const std::string_view name = long_name(option.name);
    std::string usage = name.size() < option.name.size() ? fmt::format("-{}, --{}", option.name.back(), name)
                                                         : fmt::format("    --{}", name);
    if (option.takes == Takes::kValue) usage += fmt::format(" {}", option.value_name);
    if (option.takes == Takes::kOptionalValue && !option.value_name.empty())
      usage += fmt::format("[={}]", option.value_name);
    lines += fmt::format("  {:31} {}\n", usage, option.help);
  }
  return lines;
}

void print_and_stop(std::string_view text) {
  write_output(text);
  throw Done();
}

void add_help(Options& options, std::string_view summary) {
  options.push_back(action("help,h", "", [&options, summary] {
    print_and_stop(fmt::format("{}\n{}", summary, describe(options)));
  }));
}

}  // namespace ptscript::cmd
