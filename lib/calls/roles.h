// What a place in the code means for the call stack. The verdicts that every branch needs are worked out
// once, and kept in Site::role.
#pragma once

#include <cstdint>
#include <optional>

#include "trace/flow.h"

namespace ptscript::calls {

// Of the instruction that ends a block.
class BranchRole {
 public:
  enum Kind : uint8_t {
    kOrdinary = 1,
    kOwnAddress,  // a call of the next instruction, which only reads the IP
    kThunk,       // a call over a speculation trap, as in a retpoline
    kSetjmp,
    kIndirectJump,
    kStackSwitch,  // an indirect jump just after the stack pointer was loaded
  };

  // The step must be a closing one.
  static Kind of(const trace::Step& step) {
    const uint8_t known = step.from->role.load(std::memory_order_relaxed);
    return known != 0 ? static_cast<Kind>(known) : judge(step);
  }

 private:
  static Kind judge(const trace::Step& step);
};

// Of the start of a block.
class TargetRole {
 public:
  enum Kind : uint8_t {
    kPlain = 1,
    kUncharted,  // neither a symbol nor the exception tables know it
    kFunctionStart,
    kAfterCall,
    kLandingPad,
  };

  static Kind of(const code::Site& site) {
    const uint8_t known = site.role.load(std::memory_order_relaxed);
    return known != 0 ? static_cast<Kind>(known) : judge(site);
  }

 private:
  static Kind judge(const code::Site& site);
};

// The offset of the function that holds a place, by its symbol or else by the exception tables.
std::optional<uint64_t> function_start(const code::Site& site);

// Whether an exception that comes out of `call` resumes its function at `pad`.
bool lands_at(const code::Site& call, const code::Site& pad);

bool in_kernel(const code::Site& site);

}  // namespace ptscript::calls
