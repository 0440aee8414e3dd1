#include "workload.h"

#include <Zydis/Zydis.h>
#include <unistd.h>

#include <filesystem>
#include <set>
#include <utility>

#include "arguments.h"
#include "base/error.h"
#include "host.h"

namespace ptscript::sim {
namespace {

namespace fs = std::filesystem;

// A capture's folder holds this file, with the path of the program, and one file for each process.
constexpr std::string_view kProgramFile = "program";

Exit exit_of(const ZydisDecodedInstruction& instruction) {
  const bool direct = instruction.raw.imm[0].is_relative;
  switch (instruction.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
      return Exit::kConditional;
    case ZYDIS_CATEGORY_UNCOND_BR:
      return direct ? Exit::kJump : Exit::kIndirectJump;
    case ZYDIS_CATEGORY_CALL:
      return direct ? Exit::kCall : Exit::kIndirectCall;
    case ZYDIS_CATEGORY_RET:
      return Exit::kReturn;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
      return Exit::kKernel;
    default:
      return Exit::kFallThrough;
  }
}

Block place(const Capture::Block& captured, uint64_t shift, const ZydisDecoder& decoder) {
  Block block{captured.start + shift, captured.last + shift, captured.end + shift,
              captured.end + shift,   captured.mapping,      captured.instructions};
  ZydisDecodedInstruction last;
  if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, nullptr, captured.last_bytes.data(),
                                                captured.end - captured.last, &last))) {
    // QEMU ends a block before an instruction that crosses a page, yet lists its first bytes.
    block.end = block.target = std::exchange(block.last, block.start);
    block.instructions--;
    return block;
  }
  if (last.raw.imm[0].is_relative) block.target += last.raw.imm[0].value.s;
  block.exit = exit_of(last);
  return block;
}

// QEMU runs each round of a REP instruction as a block; the hardware traces it once.
void drop_string_repeats(Thread& thread) {
  size_t kept = 0;
  auto spawn = thread.spawns.begin();
  for (size_t step = 0; step < thread.steps.size(); step++) {
    const Block& block = thread.block(step);
    const bool lone = block.instructions == 1 && block.exit == Exit::kFallThrough;
    if (lone && kept != 0 && thread.block(kept - 1).last == block.start) continue;
    if (spawn != thread.spawns.end() && spawn->step == step) spawn++->step = kept;
    if (!thread.slots.empty()) thread.slots[kept] = thread.slots[step];
    thread.steps[kept++] = thread.steps[step];
  }
  thread.steps.resize(kept);
}

std::string find_program(const std::string& name) {
  if (name.contains('/')) return fs::canonical(name);
  const char* path = getenv("PATH");
  for (const std::string& folder : split(path != nullptr ? path : "", ":")) {
    const fs::path candidate = fs::path(folder) / name;
    if (access(candidate.c_str(), X_OK) == 0) return fs::canonical(candidate);
  }
  fail("{} is not on PATH", name);
}

}  // namespace

bool Block::leads_to(uint64_t ip) const {
  switch (exit) {
    case Exit::kConditional:
      return ip == target || ip == end;
    case Exit::kFallThrough:
    case Exit::kJump:
    case Exit::kCall:
      return ip == target;
    default:
      return true;
  }
}

Workload::Workload(const std::string& folder, Shifts shifts, const AddressFilter& filter)
    : program_(read_file(fs::path(folder) / kProgramFile)) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename() == kProgramFile) continue;
    Capture capture;
    capture.load(entry.path());
    add_process(std::move(capture), shifts, filter);
  }
}

void Workload::add_process(Capture capture, Shifts shifts, const AddressFilter& filter) {
  Process& process = processes_.emplace_back(Process{.bits = capture.bits});
  const bool wide = capture.bits == 64;
  for (auto [mapping, movable] : capture.regions) {
    if (movable && wide) mapping.start += mapping.path == program_ ? shifts.program : shifts.libraries;
    process.mappings.push_back(mapping);
  }
  process.announced.resize(process.mappings.size());

  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                   wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
  for (const Capture::Block& captured : capture.blocks) {
    const Mapping& mapping = process.mappings[captured.mapping];
    Block block = place(captured, mapping.start - capture.regions[captured.mapping].mapping.start, decoder);
    block.traced = filter.size == 0 || (mapping.path == filter.path &&
                                        mapping.offset_of(block.start) - filter.offset < filter.size);
    process.blocks.push_back(block);
  }
  for (Capture::Thread& captured : capture.threads) {
    Thread& thread = threads_[captured.tid];
    thread = {std::move(captured), &process};
    drop_string_repeats(thread);
  }
}

const Thread& Workload::first_thread() const {
  std::set<int64_t> spawned;
  for (const auto& [tid, thread] : threads_) {
    for (const Capture::Spawn& spawn : thread.spawns) spawned.insert(spawn.tid);
  }
  for (const auto& [tid, thread] : threads_) {
    if (!spawned.contains(tid)) return thread;
  }
  fail("the capture of {} is empty", program_);
}

const Thread* Workload::thread(int64_t captured_tid) const {
  const auto found = threads_.find(captured_tid);
  return found == threads_.end() ? nullptr : &found->second;
}

void capture(const std::string& folder, std::vector<std::string> command, bool with_stacks) {
  const std::string program = find_program(command.front());
  const std::optional<ElfFile> file = ElfFile::read(program);
  if (!file) fail("{} is no ELF file", program);
  if (fs::exists(folder)) fail("{} exists already", folder);
  write_file(fs::path(folder) / kProgramFile, program);
  setenv("PTSIM_CAPTURE", fs::canonical(folder).c_str(), 1);
  if (with_stacks) setenv("PTSIM_STACKS", "1", 1);
  const std::string plugin = fs::canonical("/proc/self/exe").replace_filename("ptsim-plugin.so");
  const std::string name = std::exchange(command.front(), program);
  command.insert(command.begin(), {file->bits == 64 ? "qemu-x86_64" : "qemu-i386", "-cpu", "max", "-plugin",
                                   plugin, "-0", name});
  execute(command);
}

}  // namespace ptscript::sim
