// What one process executed: written by the QEMU plugin, replayed by the simulated machine.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "elf_file.h"

namespace ptscript::sim {

struct Capture {
  // Straight-line code; only its last instruction can branch.
  struct Block {
    uint64_t start, last, end;
    uint32_t mapping, instructions;
    std::array<uint8_t, 15> last_bytes;
  };
  struct Region {
    Mapping mapping;
    bool movable = true;
  };
  struct Spawn {
    uint64_t step;  // the one that made the system call
    int64_t tid;
  };
  struct Thread {
    int32_t tid = 0;
    std::vector<uint32_t> steps;  // indices into `blocks`, in the order that they ran
    // For each step, the memory that its last instruction touched last: for a call or a return, the
    // slot of the return address. Empty unless stacks were captured.
    std::vector<uint64_t> slots;
    std::vector<Spawn> spawns;
  };

  void save(const std::string& path);
  void load(const std::string& path);

  unsigned bits = 64;
  std::vector<Region> regions;
  std::vector<Block> blocks;
  std::deque<Thread> threads;
};

}  // namespace ptscript::sim
