// The commands about a recording's files.
#include "base/error.h"
#include "base/messages.h"
#include "base/output.h"
#include "commands.h"
#include "report/archive.h"
#include "report/info.h"

namespace ptscript::cmd {
namespace {

constexpr std::string_view kInfoHelp = R"(usage: ptscript info [-i perf.data] [OPTION...]

Says what a recording holds, and where the code and names of each file come from.
)";

constexpr std::string_view kArchiveHelp = R"(usage: ptscript archive [-i perf.data] [OPTION...] FOLDER

Copies the recording's binaries and debug files to FOLDER, for --symfs FOLDER.
)";

Option files(std::string name, std::string_view help, std::string& pattern) {
  return optional_value(std::move(name), "FILE", help,
                        [&](const std::string& given) { pattern = given.empty() ? "*" : given; });
}

}  // namespace

int info(const Arguments& arguments) {
  samples::InputOptions input;
  report::InfoOptions chosen;
  Options options = input_options(input);
  options.push_back(files("plt", "list the PLT slots of each file, or of that one", chosen.plt_slots));
  options.push_back(files("probes", "list the USDT probes likewise", chosen.probes));
  append(options, bpf_options(chosen.bpf));
  add_help(options, kInfoHelp);
  if (const Arguments others = parse(arguments, options); !others.empty())
    fail("'{}' is no option; a recording is given with -i", others.front());
  const samples::Session session(input);
  write_output(report::describe_recording(session, chosen));
  return status_of(session);
}

int archive(const Arguments& arguments) {
  samples::InputOptions input;
  Options options = input_options(input);
  add_help(options, kArchiveHelp);
  const Arguments folders = parse(arguments, options);
  if (folders.size() != 1 || folders.front().empty()) fail("archive needs one folder to copy the files to");
  const samples::Session session(input);
  const report::Archived result = report::archive(session, folders.front());
  write_output(
      fmt::format("{} files, {} bytes, in {}\n", result.files, result.bytes, printable(folders.front())));
  return result.missing == 0 ? status_of(session) : kPartial;
}

}  // namespace ptscript::cmd
