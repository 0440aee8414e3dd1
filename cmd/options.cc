#include "options.h"

#include <boost/program_options.hpp>

#include "base/error.h"
#include "base/output.h"
#include "base/words.h"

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

void set_recovery(trace::Recovery& recovery, const std::string& value) {
  if (value != "safe" && value != "perf") fail("bad --recovery={}: it is safe or perf", value);
  recovery = value == "perf" ? trace::Recovery::kPerf : trace::Recovery::kSafe;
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

Options input_options(samples::InputOptions& input) {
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
  };
  add_switch(options, "demangle-kernel", binaries.demangle_kernel, "demangle the kernel's symbols too");
  add_switch(options, "progress", input.progress, "show a bar during a long run (on; --no-progress)");
  return options;
}

Arguments parse(const Arguments& arguments, const Options& options) {
  po::options_description description;
  std::vector<std::string_view> names;
  for (const Option& option : options) {
    names.push_back(long_name(option.name));
    if (option.takes == Takes::kNothing) {
      description.add_options()(option.name.c_str(), "");
    } else {
      auto* semantic = po::value<std::string>();
      if (option.takes == Takes::kOptionalValue) semantic->implicit_value("");
      description.add_options()(option.name.c_str(), semantic, "");
    }
  }
  Arguments others;
  try {
    const po::parsed_options parsed = po::command_line_parser(arguments).options(description).run();
    for (const po::option& given : parsed.options) {
      const auto name = std::ranges::find(names, given.string_key);
      if (name == names.end()) {
        others.push_back(given.value.front());
      } else {
        options[name - names.begin()].apply(given.value.empty() ? "" : given.value.front());
      }
    }
  } catch (const po::unknown_option& error) {
    const std::string given = error.get_option_name().substr(0, error.get_option_name().find('='));
    fail("there is no option {}{}", given,
         suggestion(given.substr(std::min(given.find_first_not_of('-'), given.size())), names));
  } catch (const po::error& error) {
    fail("{}", error.what());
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
