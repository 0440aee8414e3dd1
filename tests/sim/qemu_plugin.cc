// A plugin for QEMU's user mode. It saves what each process executed as $PTSIM_CAPTURE/PID, with the
// slots of return addresses if $PTSIM_STACKS is set.
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <fstream>
#include <mutex>
#include <set>

#include "capture.h"

// Debian ships no header for the plugin interface; this is the part used here.
extern "C" {
struct Tb;
struct Insn;
struct QemuInfo {
  const char* target_name;
};
int qemu_plugin_version = 1;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, Tb*));
void qemu_plugin_register_vcpu_tb_exec_cb(Tb*, void (*)(unsigned, void*), int, void*);
void qemu_plugin_register_vcpu_mem_cb(Insn*, void (*)(unsigned, uint32_t, uint64_t, void*), int, int, void*);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t, void (*)(uint64_t, unsigned, int64_t));
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t, void (*)(uint64_t, unsigned, int64_t, int64_t));
void qemu_plugin_register_atexit_cb(uint64_t, void (*)(uint64_t, void*), void*);
size_t qemu_plugin_tb_n_insns(const Tb*);
Insn* qemu_plugin_tb_get_insn(const Tb*, size_t);
uint64_t qemu_plugin_insn_vaddr(const Insn*);
void* qemu_plugin_insn_haddr(const Insn*);
size_t qemu_plugin_insn_size(const Insn*);
const void* qemu_plugin_insn_data(const Insn*);
}

namespace ptscript::sim {
namespace {

constexpr int kNoRegisters = 0, kReadsAndWrites = 3;

struct SystemCalls {
  int64_t execve, munmap, clone, fork, vfork;
};
constexpr SystemCalls kCalls64 = {59, 11, 56, 57, 58}, kCalls32 = {11, 91, 120, 2, 190};

std::mutex mutex;
Capture capture;
SystemCalls calls = kCalls64;
bool with_stacks = false;
std::set<uint32_t> live_regions;  // those confirmed since the last munmap
thread_local Capture::Thread* self = nullptr;

Mapping host_mapping_at(uint64_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    Mapping mapping;
    uint64_t end = 0;
    std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64, &mapping.start, &end, &mapping.offset);
    mapping.size = end - mapping.start;
    if (const size_t slash = line.find('/'); slash != std::string::npos) mapping.path = line.substr(slash);
    if (mapping.contains(address)) return mapping;
  }
  return {};
}

// QEMU maps the guest's code without PROT_EXEC, so the host merges it with its neighbours. The
// region is narrowed to the segment that a native loader would have mapped.
Capture::Region region_at(uint64_t address, uint64_t host_address) {
  Mapping host = host_mapping_at(host_address);
  host.start -= host_address - address;
  const std::optional<ElfFile> file = host.anonymous() ? std::nullopt : ElfFile::read(host.path);
  if (!file) return {host};
  const uint64_t offset = host.offset_of(address);
  for (const ElfFile::Segment& segment : file->code) {
    if (offset - segment.offset >= segment.size) continue;
    Mapping mapping = Mapping::of(segment, address - (offset - segment.offset) - segment.address);
    mapping.path = host.path;
    mapping.build_id = file->build_id;
    return {mapping, file->relocatable};
  }
  return {host};
}

uint32_t region_of(const Insn* instruction) {
  std::vector<Capture::Region>& regions = capture.regions;
  const uint64_t address = qemu_plugin_insn_vaddr(instruction);
  for (const uint32_t index : live_regions) {
    if (regions[index].mapping.contains(address)) return index;
  }
  const Capture::Region region =
      region_at(address, reinterpret_cast<uintptr_t>(qemu_plugin_insn_haddr(instruction)));
  const auto same = [&](const Capture::Region& other) {
    const Mapping &a = region.mapping, &b = other.mapping;
    return a.start == b.start && a.size == b.size && a.path == b.path;
  };
  const uint32_t index = std::find_if(regions.begin(), regions.end(), same) - regions.begin();
  if (index == regions.size()) regions.push_back(region);
  live_regions.insert(index);
  return index;
}

void on_execute(unsigned /*cpu*/, void* block) {
  if (self == nullptr) {
    const std::lock_guard lock(mutex);
    self = &capture.threads.emplace_back(Capture::Thread{.tid = gettid()});
  }
  self->steps.push_back(reinterpret_cast<uintptr_t>(block));
  if (with_stacks) self->slots.push_back(0);
}

void on_access(unsigned /*cpu*/, uint32_t /*kind*/, uint64_t address, void* /*data*/) {
  if (self != nullptr) self->slots.back() = address;
}

void on_translate(uint64_t /*plugin*/, Tb* tb) {
  const std::lock_guard lock(mutex);
  const uint32_t count = qemu_plugin_tb_n_insns(tb);
  const Insn* first = qemu_plugin_tb_get_insn(tb, 0);
  Insn* last = qemu_plugin_tb_get_insn(tb, count - 1);
  Capture::Block block{.start = qemu_plugin_insn_vaddr(first),
                       .last = qemu_plugin_insn_vaddr(last),
                       .end = qemu_plugin_insn_vaddr(last) + qemu_plugin_insn_size(last),
                       .mapping = region_of(first),
                       .instructions = count};
  std::memcpy(block.last_bytes.data(), qemu_plugin_insn_data(last), block.end - block.last);
  auto* const index = reinterpret_cast<void*>(capture.blocks.size());
  qemu_plugin_register_vcpu_tb_exec_cb(tb, on_execute, kNoRegisters, index);
  if (with_stacks) qemu_plugin_register_vcpu_mem_cb(last, on_access, kNoRegisters, kReadsAndWrites, nullptr);
  capture.blocks.push_back(block);
}

void save(uint64_t /*plugin*/, void* /*data*/) {
  const std::lock_guard lock(mutex);
  capture.save(std::string(getenv("PTSIM_CAPTURE")) + "/" + std::to_string(getpid()));
}

void on_system_call(uint64_t plugin, unsigned /*cpu*/, int64_t number) {
  if (number == calls.execve) save(plugin, nullptr);  // the new program runs natively, unrecorded
}

void on_system_call_return(uint64_t /*plugin*/, unsigned /*cpu*/, int64_t number, int64_t result) {
  const std::lock_guard lock(mutex);
  if (number == calls.munmap) live_regions.clear();
  if ((number == calls.clone || number == calls.fork || number == calls.vfork) && result > 0) {
    self->spawns.push_back({self->steps.size() - 1, result});
  }
}

void in_forked_child() {
  capture.threads.clear();
  self = nullptr;
}

}  // namespace

extern "C" int qemu_plugin_install(uint64_t plugin, const QemuInfo* info, int /*argc*/, char** /*argv*/) {
  if (std::strcmp(info->target_name, "i386") == 0) {
    capture.bits = 32;
    calls = kCalls32;
  }
  with_stacks = getenv("PTSIM_STACKS") != nullptr;
  pthread_atfork(nullptr, nullptr, in_forked_child);
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translate);
  qemu_plugin_register_vcpu_syscall_cb(plugin, on_system_call);
  qemu_plugin_register_vcpu_syscall_ret_cb(plugin, on_system_call_return);
  qemu_plugin_register_atexit_cb(plugin, save, nullptr);
  return 0;
}

}  // namespace ptscript::sim
