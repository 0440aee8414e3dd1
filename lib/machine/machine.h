#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "machine/address_space.h"
#include "machine/history.h"

namespace ptscript::machine {

struct Process {
  History<AddressSpace> space;
};

// A thread id that is used again names a new Thread.
struct Thread {
  uint32_t index = 0;  // in Machine::threads
  int32_t pid = -1;
  int32_t tid = -1;
  Process* process = nullptr;
  const Thread* parent = nullptr;  // null if it ran before the recording did
  uint32_t birth_order = 0;        // among its parent's children
  uint32_t children = 0;
  History<std::string_view> comm;  // printable
  History<int32_t> cpu_plus_one;   // where it last began to run, so that 0 is nowhere
};

// A thread, as it stood at one moment.
struct ThreadView {
  const Thread* thread = nullptr;  // null if the recording says nothing of it
  int32_t pid = -1;
  int32_t tid = -1;
  std::string_view comm;  // empty if it is not known
  AddressSpace user;
  AddressSpace kernel;

  bool operator==(const ThreadView&) const = default;

  const Region* find(uint64_t address) const {
    // In old recordings the kernel's mapping starts at 0.
    const Region* region = user.find(address);
    return region != nullptr ? region : kernel.find(address);
  }
  // Reads across mappings. Returns the number of bytes, which falls short where the code ends.
  size_t read(uint64_t address, std::span<uint8_t> into) const;
};

// A thread begins to run on a CPU.
struct Arrival {
  enum class Cause : uint8_t {
    kTraceStart,  // tracing began on it
    kSwitchTo,    // the scheduler is about to switch to it
    kSwitchedIn,  // the scheduler has switched to it
  };
  Moment moment = 0;
  uint64_t time = 0;
  int32_t tid = -1;
  Cause cause = Cause::kTraceStart;
};

// The kernel could not keep up, and stopped a trace.
struct Truncation {
  int32_t cpu = -1;
  int32_t tid = -1;
  uint64_t offset = 0;  // in the buffer's stream of bytes, where the loss begins
};

// The recorded machine over time, from the side band. See replay.h. It does not change once it is
// built, so any thread may ask about any moment.
class Machine {
 public:
  // `pid` serves if the recording says nothing of the thread.
  ThreadView view(int32_t pid, int32_t tid, Moment moment) const;

  const std::deque<Thread>& threads() const { return threads_; }
  const History<AddressSpace>& kernel() const { return kernel_; }
  // The lowest address that is the kernel's.
  uint64_t kernel_start() const { return kernel_start_; }
  // Its path, printable; empty if it is not known.
  std::string_view cgroup(uint64_t id) const;
  // In order of moment.
  std::span<const Arrival> arrivals(int32_t cpu) const;
  const std::vector<Truncation>& truncations() const { return truncations_; }
  // The ordinal of each EXIT record, with its thread id.
  const std::vector<std::pair<uint64_t, int32_t>>& exits() const { return exits_; }

  // The moments at which something changed, with their times. The times never decrease.
  struct Change {
    Moment moment;
    uint64_t time;
  };
  const std::vector<Change>& changes() const { return changes_; }

 private:
  friend class Replay;

  Mapper mapper_;
  std::deque<Thread> threads_;
  std::deque<Process> processes_;
  std::deque<std::string> texts_;
  std::unordered_map<int32_t, History<Thread*>> by_tid_;
  std::unordered_map<int32_t, History<Process*>> by_pid_;
  std::unordered_map<int32_t, std::vector<Arrival>> arrivals_;
  std::unordered_map<uint64_t, std::string> cgroups_;
  History<AddressSpace> kernel_;
  uint64_t kernel_start_ = uint64_t{1} << 63;
  std::vector<Truncation> truncations_;
  std::vector<std::pair<uint64_t, int32_t>> exits_;
  std::vector<Change> changes_;
};

}  // namespace ptscript::machine
