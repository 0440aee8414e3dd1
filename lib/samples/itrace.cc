#include "samples/itrace.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "base/error.h"

namespace ptscript::samples {
namespace {

constexpr uint64_t kDefaultPeriod = 100'000;  // in nanoseconds
constexpr uint64_t kMaxSize = 1024;           // of a call chain, and of a branch stack

// What may follow a letter.
enum class Tail : uint8_t {
  kNone,
  kPeriod,
  kChainSize,
  kBranchCount,
  kErrorFlags,
  kLogFlags,
  kSkip,
  kRepeat
};

struct Letter {
  char letter;
  bool Itrace::* sets = nullptr;
  Tail tail = Tail::kNone;
};

constexpr std::array kLetters = {
    Letter{'i', &Itrace::instructions, Tail::kPeriod},
    Letter{'y', &Itrace::cycles, Tail::kPeriod},
    Letter{'b', &Itrace::branches},
    Letter{'c', &Itrace::calls},
    Letter{'r', &Itrace::returns},
    Letter{'x', &Itrace::transactions},
    Letter{'w', &Itrace::ptwrites},
    Letter{'p', &Itrace::power},
    Letter{'o', &Itrace::pebs},
    Letter{'I', &Itrace::interrupts},
    Letter{'e', &Itrace::errors, Tail::kErrorFlags},
    Letter{'d', &Itrace::log, Tail::kLogFlags},
    Letter{'g', &Itrace::callchain, Tail::kChainSize},
    Letter{'G', &Itrace::add_callchain, Tail::kChainSize},
    Letter{'l', &Itrace::last_branches, Tail::kBranchCount},
    Letter{'L', &Itrace::add_last_branches, Tail::kBranchCount},
    Letter{'s', nullptr, Tail::kSkip},
    Letter{'q', nullptr, Tail::kRepeat},
    Letter{'A', &Itrace::approximate_ipc},
    Letter{'Z', &Itrace::untimed},
    // These are for other kinds of trace, and perf too makes nothing of them for Intel PT.
    Letter{'T'},
    Letter{'f'},
    Letter{'m'},
    Letter{'t'},
    Letter{'a'},
    Letter{'M'},
};

struct UnitName {
  std::string_view name;
  Itrace::Unit unit;
  uint64_t factor;
};

constexpr std::array kUnits = {
    UnitName{"i", Itrace::Unit::kInstructions, 1},        UnitName{"t", Itrace::Unit::kTicks, 1},
    UnitName{"ms", Itrace::Unit::kNanoseconds, 1000'000}, UnitName{"us", Itrace::Unit::kNanoseconds, 1000},
    UnitName{"ns", Itrace::Unit::kNanoseconds, 1},
};

class Parser {
 public:
  Parser(std::string_view text, Itrace& itrace) : whole_(text), rest_(text), itrace_(itrace) {}

  void run() {
    for (skip_separators(); !rest_.empty(); skip_separators()) {
      const auto* letter = std::ranges::find(kLetters, rest_.front(), &Letter::letter);
      if (letter == kLetters.end()) refuse(fmt::format("there is no letter '{}'", rest_.front()));
      rest_.remove_prefix(1);
      if (letter->sets != nullptr) itrace_.*letter->sets = true;
      read(letter->tail);
    }
    itrace_.branches |= itrace_.calls || itrace_.returns;
  }

 private:
  [[noreturn]] void refuse(std::string_view why) const { fail("bad --itrace={}: {}", whole_, why); }

  void skip_separators() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" ,"), rest_.size())); }

  std::optional<uint64_t> number() {
    skip_separators();
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error == std::errc::result_out_of_range) refuse("the number is too large");
    if (error != std::errc()) return std::nullopt;
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  void read(Tail tail) {
    switch (tail) {
      case Tail::kNone:
        return;
      case Tail::kPeriod:
        return read_period();
      case Tail::kChainSize:
        itrace_.callchain_size = read_size(Itrace{}.callchain_size);
        return;
      case Tail::kBranchCount:
        itrace_.last_branch_count = read_size(Itrace{}.last_branch_count);
        return;
      case Tail::kErrorFlags:
        return read_flags(itrace_.error_flags);
      case Tail::kLogFlags:
        return read_flags(itrace_.log_flags);
      case Tail::kSkip:
        if (const auto count = number()) {
          itrace_.skip = *count;
          return;
        }
        refuse("'s' needs the number of samples to skip");
      case Tail::kRepeat:
        itrace_.quick++;
        return;
    }
  }

  // `i` and `y` share one period.
  void read_period() {
    const std::optional<uint64_t> period = number();
    if (period || !has_period_) {
      itrace_.period = period.value_or(kDefaultPeriod);
      itrace_.unit = Itrace::Unit::kNanoseconds;
    }
    has_period_ = true;
    skip_separators();
    if (!period || rest_.empty()) return;
    const auto* unit =
        std::ranges::find_if(kUnits, [&](const UnitName& one) { return rest_.starts_with(one.name); });
    if (unit == kUnits.end()) refuse("a period needs a unit: i, t, ms, us or ns");
    rest_.remove_prefix(unit->name.size());
    itrace_.unit = unit->unit;
    if (__builtin_mul_overflow(*period, unit->factor, &itrace_.period)) refuse("the period is too long");
  }

  uint64_t read_size(uint64_t usual) {
    const uint64_t size = number().value_or(usual);
    if (size == 0 || size > kMaxSize) refuse(fmt::format("a size is from 1 to {}", kMaxSize));
    return size;
  }

  void read_flags(Itrace::Letters& flags) {
    for (skip_separators(); rest_.starts_with('+') || rest_.starts_with('-'); skip_separators()) {
      uint32_t& set = rest_.front() == '+' ? flags.plus : flags.minus;
      rest_.remove_prefix(1);
      skip_separators();
      if (rest_.empty() || rest_.front() < 'a' || rest_.front() > 'z') refuse("+ and - need a small letter");
      set |= 1U << (rest_.front() - 'a');
      rest_.remove_prefix(1);
    }
  }

  std::string_view whole_;
  std::string_view rest_;
  Itrace& itrace_;
  bool has_period_ = false;
};

}  // namespace

void Itrace::parse(std::string_view text) {
  given = true;
  Parser(text, *this).run();
}

code::Flags Itrace::branch_flags() const {
  namespace flag = code::flag;
  const code::Flags narrowed = (calls ? flag::kCall | flag::kAsync | flag::kTraceEnd : 0) |
                               (returns ? flag::kReturn | flag::kTraceBegin : 0);
  return narrowed == 0 && branches ? flag::kBranch : narrowed;
}

std::string Itrace::letters() {
  std::string all;
  for (const Letter& one : kLetters) {
    if (one.sets != nullptr || one.tail != Tail::kNone) all += one.letter;
  }
  return all;
}

void Itrace::add_defaults() { parse("cxwpoIe"); }

}  // namespace ptscript::samples
