#include "calls/roles.h"

#include <algorithm>

#include "binary/landing_pads.h"

namespace ptscript::calls {
namespace {

using code::Block;
using code::Exit;
using code::Site;
using namespace std::string_view_literals;

constexpr std::array kSetjmpNames = {"setjmp"sv, "_setjmp"sv, "sigsetjmp"sv, "__sigsetjmp"sv, "getcontext"sv};
// pause, lfence and int3
constexpr std::array kTraps = {"\xf3\x90"sv, "\x0f\xae\xe8"sv, "\xcc"sv};
constexpr int32_t kLongestTrap = 64;  // with the padding after it

const binary::LandingPads* pads_of(const Site& site) {
  return site.image != nullptr ? site.image->landing_pads() : nullptr;
}

bool is_setjmp(const Site& site) {
  const binary::Symbol* symbol = site.symbol();
  if (symbol == nullptr || symbol->start != site.offset) return false;
  const std::string_view name = symbol->is_plt_slot() ? symbol->import : symbol->raw_name;
  return std::ranges::contains(kSetjmpNames, name.substr(0, name.find('@')));
}

// Compilers also put int3 after a call that does not return, but such a call leads to another function.
bool calls_over_trap(const Block& block, const Site& target) {
  if (block.last.exit != Exit::kCall || block.last.displacement < 0 ||
      block.last.displacement > kLongestTrap || function_start(target) == target.offset) {
    return false;
  }
  std::array<uint8_t, 3> bytes{};
  const std::string_view next(reinterpret_cast<const char*>(bytes.data()),
                              block.end().image->read(block.end().offset + block.last.size, bytes));
  return std::ranges::any_of(kTraps, [&](std::string_view trap) { return next.starts_with(trap); });
}

// A mov whose destination is %rsp or %esp.
bool loads_stack_pointer(const code::Instruction& instruction) {
  constexpr unsigned kStackPointer = 4;
  const uint8_t* bytes = instruction.raw.data();
  const uint8_t rex = instruction.mode == code::Mode::k64 && (*bytes & 0xf0) == 0x40 ? *bytes++ : 0;
  if (bytes[0] == 0x89) return (bytes[1] & 0xc7) == (0xc0 | kStackPointer) && (rex & 1) == 0;
  return bytes[0] == 0x8b && (bytes[1] >> 3 & 7) == kStackPointer && (rex & 4) == 0;
}

// Code cannot be read backwards for sure, so this may say yes in error.
bool follows_call(const Site& site) {
  std::array<uint8_t, 7> bytes{};
  const size_t room = std::min<uint64_t>(site.offset, bytes.size());
  for (size_t size = 2; size <= room; size++) {
    const std::span<uint8_t> before(bytes.data(), size);
    if (site.image->read(site.offset - size, before) != size) break;
    const std::optional<code::Operation> operation = code::decode(before, Block::starting_at(site).mode);
    if (operation && operation->size == size && (operation->flags & code::flag::kCall) != 0) return true;
  }
  return false;
}

}  // namespace

BranchRole::Kind BranchRole::judge(const trace::Step& step) {
  const Block& block = Block::ending_at(*step.from);
  Kind kind = kOrdinary;
  if ((block.last.flags & code::flag::kCall) != 0) {
    if (block.last.exit == Exit::kJump) {
      kind = kOwnAddress;
    } else if (calls_over_trap(block, *step.to)) {
      kind = kThunk;
    } else if (is_setjmp(*step.to)) {
      kind = kSetjmp;
    }
  } else if (block.last.exit == Exit::kIndirect) {
    kind = std::ranges::any_of(block.instructions(), loads_stack_pointer) ? kStackSwitch : kIndirectJump;
  }
  step.from->role.store(kind, std::memory_order_relaxed);
  return kind;
}

TargetRole::Kind TargetRole::judge(const Site& site) {
  const std::optional<uint64_t> start = function_start(site);
  Kind kind = start ? kPlain : kUncharted;
  if (start == site.offset) {
    kind = kFunctionStart;
  } else if (pads_of(site) != nullptr && pads_of(site)->contains(site.offset)) {
    kind = kLandingPad;
  } else if (site.image != nullptr && site.image->has_code() && follows_call(site)) {
    kind = kAfterCall;
  }
  site.role.store(kind, std::memory_order_relaxed);
  return kind;
}

std::optional<uint64_t> function_start(const Site& site) {
  const binary::Symbol* symbol = site.symbol();
  if (symbol != nullptr && symbol->start == site.offset) return site.offset;
  // The tables know better than a symbol without a size, which has grown over its nameless neighbours.
  if (const binary::LandingPads* pads = pads_of(site);
      pads != nullptr && (symbol == nullptr || !symbol->is_plt())) {
    if (const std::optional<uint64_t> start = pads->function_at(site.offset)) return start;
  }
  return symbol != nullptr ? std::optional(symbol->start) : std::nullopt;
}

bool lands_at(const Site& call, const Site& pad) {
  return call.image == pad.image && pads_of(call)->of_call(call.offset) == pad.offset;
}

bool in_kernel(const Site& site) {
  using enum binary::ImageKind;
  return site.image != nullptr &&
         (site.image->kind() == kernel || site.image->kind() == module || site.image->kind() == range);
}

}  // namespace ptscript::calls
