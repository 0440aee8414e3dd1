#include "options.h"

#include <fmt/ranges.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <boost/program_options.hpp>

#include "base/error.h"
#include "base/output.h"
#include "base/words.h"
#include "completion.h"

namespace ptscript::cmd {
namespace {

namespace po = boost::program_options;
using Takes = Option::Takes;

constexpr unsigned kMaxJobs = 1024;

std::string_view long_name(std::string_view name) { return name.substr(0, name.find(',')); }

void set_symfs(binary::Options& binaries, std::string_view value) {
  binaries.symfs_layout =
      value.ends_with(",flat") ? binary::SymfsLayout::flat : binary::SymfsLayout::hierarchy;
  if (value.ends_with(",flat") || value.ends_with(",hierarchy")) value = value.substr(0, value.rfind(','));
  binaries.symfs = value;
}

// A pipe that is already closed and empty, as many programs give their children, is none.
bool has_piped_input() {
  struct stat status{};
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) && poll(&input, 1, 0) >= 0 &&
         input.revents != POLLHUP;
}

// A name may be cut short. One that is unknown may be an option of a newer perf.
const Option& find_long_option(std::string_view name, const Options& options) {
  std::vector<std::string_view> names;
  std::vector<const Option*> matches;
  std::string listed;
  for (const Option& option : options) {
    if (names.emplace_back(long_name(option.name)) == name) return option;
    if (!names.back().starts_with(name)) continue;
    matches.push_back(&option);
    listed += fmt::format(" --{}", names.back());
  }
  if (matches.size() == 1) return *matches.front();
  if (!matches.empty()) fail("--{} could be any of{}", name, listed);
  if (name.starts_with("no-") && std::ranges::contains(names, name.substr(3)))
    throw Unsupported(fmt::format("--{} is not supported: leave out --{} instead", name, name.substr(3)));
  throw Unsupported(fmt::format("there is no option --{}{}", name, suggestion(name, names)));
}

// Where perf differs from Boost: an option that needs a value takes the next word whatever it looks like, and
// one that may have a value takes it only after "=".
std::vector<po::option> read_as_perf(Arguments& rest, const Options& options) {
  const std::string word = rest.front();
  const bool is_long = word.size() > 2 && word.starts_with("--");
  const size_t equals = is_long ? word.find('=') : std::string::npos;
  const Option* option =
      is_long ? &find_long_option(std::string_view(word).substr(2, equals - 2), options) : nullptr;
  for (const Option& one : options) {
    if (word.size() == 2 && word[0] == '-' && one.name.ends_with(std::string{',', word[1]})) option = &one;
  }
  if (option == nullptr) return {};
  po::option read(std::string(long_name(option->name)), {});
  const bool takes_next = option->takes == Takes::kValue && equals == std::string::npos;
  if (takes_next && rest.size() == 1) fail("--{} needs a value", read.string_key);
  if (option->takes == Takes::kNothing && equals != std::string::npos)
    fail("--{} takes no value", read.string_key);
  if (option->takes != Takes::kNothing) {
    read.value = {takes_next ? rest[1] : equals != std::string::npos ? word.substr(equals + 1) : ""};
  }
  rest.erase(rest.begin(), rest.begin() + (takes_next ? 2 : 1));
  return {read};
}

}  // namespace

void append(Options& options, Options more) { std::ranges::move(more, std::back_inserter(options)); }

size_t one_of(std::string_view option, std::string_view given,
              std::initializer_list<std::string_view> words) {
  const auto* found = std::ranges::find(words, given);
  if (found == words.end())
    fail("bad --{}={}: it is one of {}", option, given, fmt::join(words.begin(), words.end(), ", "));
  return found - words.begin();
}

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
    const auto parsed = to_either_number(given);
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
  if (has_piped_input()) input.path = "-";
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
            [&](const auto& how) {
              input.recovery = one_of("recovery", how, {"safe", "perf"}) == 0 ? trace::Recovery::kSafe
                                                                              : trace::Recovery::kPerf;
            }),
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

Arguments parse(const Arguments& arguments, const Options& options) {
  if (asks_for_completion(arguments)) print_and_stop(completions(options, arguments[1], arguments[2]));
  po::options_description description;
  for (const Option& option : options) {
    if (option.takes == Takes::kNothing) {
      description.add_options()(option.name.c_str(), "");
    } else {
      description.add_options()(option.name.c_str(), po::value<std::string>(), "");
    }
  }
  std::vector<po::option> parsed;
  try {
    parsed = po::command_line_parser(arguments)
                 .options(description)
                 .extra_style_parser([&](Arguments& rest) { return read_as_perf(rest, options); })
                 .run()
                 .options;
  } catch (const po::unknown_option& error) {
    throw Unsupported(fmt::format("there is no option {}", error.get_option_name()));
  } catch (const po::error& error) {
    fail("{}", error.what());
  }
  Arguments others;
  for (const po::option& given : parsed) {
    if (given.string_key.empty()) {
      others.push_back(given.value.front());
    } else {
      find_long_option(given.string_key, options).apply(given.value.empty() ? "" : given.value.front());
    }
  }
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
