// The targets that run whole commands. Their fixed files are in the current folder, from seeds.py.
#include "base/words.h"
#include "binary/text_file.h"
#include "report/baseline.h"
#include "targets.h"

namespace ptscript::fuzz {
namespace {

constexpr auto kRecordingCommands = std::to_array<std::string_view>({
    "--ns",
    "--header -I --show-task-events --show-mmap-events --show-switch-events --show-namespace-events "
    "--show-cgroup-events --show-lost-events --show-bpf-events --show-text-poke-events",
    "-D",
    "--itrace=bepwxoI -F+flags,+insn,+ipc,+misc,+srcline,+srccode --recovery=perf",
    "--itrace=GL -F+brstacksym,+brstackinsn,+brcntr --stitch-lbr",
    "-F+addr,+data_src,+weight,+iregs,+phys_addr,+brstack --show-round-events",
    "-F+uregs,+tod,+cgroup --deltatime",
    "--itrace=i1usgle --shard=2/3 --time=10%-90%",
    "info --plt --probes",
    "profile --format=folded",
    "timeline",
    "baseline --all --allow-gaps --level=calls",
});

constexpr auto kWalkCommands = std::to_array<std::string_view>({
    "--itrace=bepwxoI --ns -F+flags,+ipc",
    "--itrace=bepwxoI --ns -F+flags,+ipc --recovery=perf",
    "--itrace=i1ie -F+disasm,+insn",
    "--itrace=i10nsy3tg4l4e -F+brstackinsn",
    "--call-ret-trace",
    "--itrace=qbie",
    "--itrace=qqiZe",
    "--itrace=Abe --time=1.000001,1.000003",
    "--itrace=bed+o",
    "-D",
    "profile --format=callgrind",
    "timeline",
    "calls second --explain",
    "baseline --allow-gaps --level=calls",
});

constexpr auto kWalkSetups = std::to_array<std::string_view>({"cpus", "thread", "untimed", "kernel"});

constexpr auto kBaselineCommands =
    std::to_array<std::string_view>({"diff", "diff --format=json", "diff --threshold=5%"});

constexpr auto kOptionCommands = std::to_array<std::string_view>({
    "script",
    "calls",
    "profile",
    "timeline",
    "baseline",
    "diff app.baseline",
});

// Those that name a file to read, load or write are left out.
constexpr std::string_view kSafeOptions =
    "--itrace --fields --time --shard --cpu --comms --pid --tid --dsos --symbols --addr-range "
    "--graph-function "
    "--call --under --usdt --compat --stop-bt --switch-on --switch-off --max-stack --max-blocks --recovery "
    "--chunk-size --threshold --min-duration --slowest --count --format --level --fail-on --unwind-style "
    "--insn-trace --call-trace --call-ret-trace --reltime --deltatime --summary --explain --divergence";

constexpr char kFiller = '\xa5';

// Writes a copy of a fixed file, in which `bytes` and then zeros take the place of the run of kFiller.
std::string put_filled(std::string_view setup, std::string_view name, std::string_view bytes) {
  std::string file = binary::read_to_end(fmt::format("{}/{}", setup, name));
  const size_t start = file.find(std::string(64, kFiller));
  const size_t size = file.find_first_not_of(kFiller, start) - start;
  std::string filling(bytes);
  filling.resize(size);
  return put(name, file.replace(start, size, filling));
}

}  // namespace

void recording(Input input) {
  const std::string_view command = input.one_of(kRecordingCommands);
  run(command, {"--symfs=.", "-i", put("perf.data", input.rest())});
}

void walk(Input input) {
  const std::string_view command = input.one_of(kWalkCommands), setup = input.one_of(kWalkSetups);
  const std::string_view code = input.part();
  put_filled(setup, "app", code);
  if (setup == "kernel") put_filled(setup, "vmlinux", code);
  const std::string path = put_filled(setup, "perf.data", input.rest());
  const Outcome whole = run(command, {"--symfs", folder(), "-i", path});
  const Outcome in_chunks = run(command, {"--symfs", folder(), "-i", path, "--chunk-size=1"});
  require(
      whole.status == in_chunks.status && (whole.status == cmd::kTrouble || whole.output == in_chunks.output),
      "the size of a chunk changes nothing");
}

void baseline(Input input) {
  const std::string_view command = input.one_of(kBaselineCommands);
  const std::string before = put("before", input.part()), after = put("after", input.rest());
  run(command, {"--symfs=.", before, after});

  std::optional<report::Baseline> first;
  try {
    first = report::read_baseline(before);
  } catch (const Error&) {
    return;
  }
  if (!first) return;
  const std::string text = report::format_baseline(*first);
  require(report::format_baseline(report::read_baseline(put("again", text)).value()) == text,
          "a baseline reads as it was written");
}

void options(Input input) {
  static const std::vector<std::string_view> safe = split(kSafeOptions, " ");
  const std::string_view command = input.one_of(kOptionCommands);
  cmd::Arguments words, arguments = {"--symfs=.", command.starts_with("diff") ? "perf.data" : "-iperf.data"};
  for (const std::string_view line : split(input.rest(), "\n")) {
    const std::string& word = words.emplace_back(line.substr(0, line.find('\0')));
    // perf reads a list from a file://.
    if (std::ranges::contains(safe, word.substr(0, word.find('='))) && !word.contains("file://"))
      arguments.push_back(word);
  }
  run(command, arguments);

  // Any words at all, where parsing is all that happens.
  samples::InputOptions ignored;
  try {
    cmd::parse(words, cmd::input_options(ignored));
  } catch (const Error&) {
  } catch (const cmd::Done&) {
  }
}

}  // namespace ptscript::fuzz
