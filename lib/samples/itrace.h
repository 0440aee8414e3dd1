#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "code/branch_flags.h"

namespace ptscript::samples {

// --itrace: which samples to make of a trace.
struct Itrace {
  enum class Unit : uint8_t { kInstructions, kTicks, kNanoseconds };

  bool given = false;
  bool decode = true;

  bool instructions = false;
  bool cycles = false;
  bool branches = false;
  bool calls = false;  // these two narrow `branches`
  bool returns = false;
  bool transactions = false;
  bool ptwrites = false;
  bool power = false;
  bool pebs = false;
  bool interrupts = false;
  bool errors = false;
  bool log = false;

  // Bit N stands for the Nth letter of the alphabet, after a + or a -.
  struct Letters {
    uint32_t plus = 0;
    uint32_t minus = 0;
    bool has(char letter) const { return ((plus >> (letter - 'a')) & 1) != 0; }
    bool lacks(char letter) const { return ((minus >> (letter - 'a')) & 1) != 0; }
  };
  Letters error_flags;
  Letters log_flags;

  uint64_t period = 0;  // of instruction and cycle samples; 0 is every instruction
  Unit unit = Unit::kInstructions;

  bool callchain = false;
  bool add_callchain = false;  // to the recorded samples
  uint64_t callchain_size = 16;
  bool last_branches = false;
  bool add_last_branches = false;
  uint64_t last_branch_count = 64;

  uint64_t skip = 0;
  unsigned quick = 0;
  bool approximate_ipc = false;
  bool untimed = false;

  // Adds to what earlier options asked for. Throws an Error that names what is wrong.
  void parse(std::string_view text);
  // What perf script does when it is given no letters.
  void add_defaults();

  // Those that mean something for Intel PT.
  static std::string letters();

  bool samples_instructions() const { return instructions || cycles; }
  // A branch is a sample if it has any of these.
  code::Flags branch_flags() const;
};

}  // namespace ptscript::samples
