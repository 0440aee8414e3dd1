// A captured command, made ready to replay.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "capture.h"

namespace ptscript::sim {

enum class Exit : uint8_t {
  kFallThrough,
  kConditional,
  kJump,
  kCall,
  kIndirectJump,
  kIndirectCall,
  kReturn,
  kKernel,
};

// A block at its simulated address.
struct Block {
  // False where only a signal can have brought the thread to `ip`.
  bool leads_to(uint64_t ip) const;
  // A call to the next instruction only fetches its address, and never returns.
  bool calls() const { return exit == Exit::kIndirectCall || (exit == Exit::kCall && target != end); }

  uint64_t start, last, end, target;
  uint32_t mapping, instructions;
  Exit exit = Exit::kFallThrough;
  bool traced = true;
};

// Traces only a range of offsets in one file. With no size it traces everything.
struct AddressFilter {
  uint64_t offset = 0, size = 0;
  std::string path;
};

struct Process {
  unsigned bits = 64;
  std::vector<Mapping> mappings;
  std::vector<Block> blocks;

  // The simulated kernel's view.
  int32_t pid = 0, parent = 0;
  std::vector<bool> announced;  // for each mapping
};

struct Thread : Capture::Thread {
  const Block& block(size_t step) const { return process->blocks[steps[step]]; }

  Process* process;
};

class Workload {
 public:
  // How far to move the program and its libraries from where QEMU put them.
  struct Shifts {
    uint64_t program, libraries;
  };

  Workload(const std::string& folder, Shifts shifts, const AddressFilter& filter);
  Workload(const Workload&) = delete;  // threads point at processes
  Workload& operator=(const Workload&) = delete;

  const std::string& program() const { return program_; }
  const Thread& first_thread() const;
  // Null for one that ran nothing under QEMU.
  const Thread* thread(int64_t captured_tid) const;

 private:
  void add_process(Capture capture, Shifts shifts, const AddressFilter& filter);

  std::string program_;
  std::deque<Process> processes_;
  std::map<int64_t, Thread> threads_;
};

// Replaces this process with QEMU, which runs `command` and leaves its capture in a new `folder`.
[[noreturn]] void capture(const std::string& folder, std::vector<std::string> command, bool with_stacks);

}  // namespace ptscript::sim
