#include "print/page.h"

#include <algorithm>

#include "base/cloned.h"

namespace ptscript::print {
namespace {

// A page's samples are written on one core and read on another.
constexpr ptrdiff_t kPrefetchDistance = 8;

template <class T>
[[gnu::always_inline]] inline void prefetch(const T* item) {
  for (size_t at = 0; at < sizeof(T); at += 64) __builtin_prefetch(reinterpret_cast<const char*>(item) + at);
}

// The synthesizer's sinks, for runs that depend on nothing before them.
struct AnyLines {
  Printer& printer;
  const samples::Selection* places;  // null if every place is selected

  [[gnu::always_inline]] bool allows(const samples::Sample& sample) const {
    return places == nullptr || places->allows(*sample.site, sample.ip);
  }
  [[gnu::always_inline]] void on_sample(const samples::Sample& sample, samples::Position /*position*/) const {
    if (allows(sample)) printer.print_unusual(sample);
  }
};

template <Shape kUsual>
struct Lines : AnyLines {
  AnyLines for_any() const { return *this; }
  bool judges_places() const { return places != nullptr; }
  [[gnu::always_inline]] void prefetch(const trace::Step& soon, const trace::Step& later) const {
    printer.prefetch(kUsual, soon, later);
  }
  [[gnu::always_inline]] void on_usual(const samples::Sample& sample, samples::Position /*position*/,
                                       size_t stream, uint64_t tsc) const {
    if (allows(sample)) printer.print_usual(kUsual, sample, stream, tsc);
  }
};

template <const auto& kBranchShapes>
[[gnu::always_inline]] inline void format_lines(const samples::Synthesizer& synthesizer, auto stretch,
                                                AnyLines any) {
  const Shape usual = any.printer.begin_runs(synthesizer.usual_source(), synthesizer.trace());
  if (synthesizer.is_detailed()) {
    Shapes::as_constant<Shapes::kOfInstructions>(usual, [&](auto known) __attribute__((always_inline)) {
      synthesizer.expand_in_detail(stretch, Lines<known>{any});
    });
  } else {
    Shapes::as_constant<kBranchShapes>(usual, [&](auto known) __attribute__((always_inline)) {
      synthesizer.expand_branches(stretch, Lines<known>{any});
    });
  }
}

// A line is mostly copying, which wide registers halve. Clang cannot clone a template, so this takes
// either runs or units.
PTSCRIPT_CLONED void format_stretch(const samples::Synthesizer& synthesizer, samples::Runs runs,
                                    samples::Units units, AnyLines any) {
  if (!runs.empty()) format_lines<Shapes::kOfBranches>(synthesizer, runs, any);
  if (!units.empty()) format_lines<Shapes::kOfCalls>(synthesizer, units, any);
}

}  // namespace

inline void Page::extend(Item::Kind kind, size_t count, const trace::Context* context) {
  if (items_.empty() || items_.back().kind != kind || items_.back().context != context)
    items_.push_back({kind, 0, context});
  items_.back().count += count;
}

void Page::add(samples::Runs runs, size_t weight) {
  if (runs.empty()) return;
  extend(Item::kRuns, runs.size());
  runs_.insert(runs_.end(), runs.begin(), runs.end());
  sixteenths_ += weight;
}

void Page::add(samples::Units units, size_t weight) {
  extend(Item::kUnits, units.size());
  units_.append_range(units);
  sixteenths_ += weight;
}

void Page::add(const samples::Sample& sample) {
  if (sample.record != nullptr) return add_recorded(sample);
  extend(Item::kSamples, 1);
  auto& [kept, past] = samples_.emplace_back(sample, *sample.past);
  const auto [callchain, last_branches] = std::pair(sample.past->callchain, sample.past->last_branches);
  if (!callchain.empty()) past.callchain = copy(callchain);
  if (!last_branches.empty()) past.last_branches = copy(last_branches);
  sixteenths_ += 16 * (1 + callchain.size() + last_branches.size()) + weight_of_indent(sample.indent.width);
  prefetch(&samples_.back() + kPrefetchDistance);
  kept.context = copy(*sample.context);
}

void Page::add_recorded(const samples::Sample& sample) {
  extend(Item::kRecorded, 1, copy(*sample.context));
  samples::Past* past = nullptr;
  if (sample.past->has_more_than_time()) {
    past = std::pmr::polymorphic_allocator<>(&memory_).new_object<samples::Past>(*sample.past);
    past->callchain = copy(past->callchain);
    past->last_branches = copy(past->last_branches);
    past->trace = copy(past->trace);
    sixteenths_ += 16 * (past->callchain.size() + past->last_branches.size());
  }
  recorded_.add(sample, past);
  // It takes more memory than its line, and the page should stay in the cache.
  sixteenths_ += 32 + sample.record->bytes.size() / 16;
}

void Page::add(std::string_view text) {
  if (text.empty()) return;
  extend(Item::kBytes, text.size());
  text_ += text;
  sixteenths_ += text.size() / 8;
}

void Page::add(Task task, size_t lines) {
  extend(Item::kTasks, 1);
  tasks_.push_back(std::move(task));
  sixteenths_ += 16 * lines;
}

void Page::keep(std::shared_ptr<const samples::Flow> flow) { flows_.push_back(std::move(flow)); }

template <class T>
std::span<const T> Page::copy(std::span<const T> items) {
  if (items.empty()) return {};
  T* kept = std::pmr::polymorphic_allocator<T>(&memory_).allocate(items.size());
  std::uninitialized_copy(items.begin(), items.end(), kept);
  return {kept, items.size()};
}

const trace::Context* Page::copy(const trace::Context& context) {
  if (context_ == nullptr || context_->cpu != context.cpu || context_->thread != context.thread)
    context_ = copy(std::span(&context, 1)).data();
  return context_;
}

void Page::print_samples(size_t begin, size_t end, Printer& printer) {
  for (auto next = samples_.begin() + begin; next != samples_.begin() + end; ++next) {
    if (samples_.end() - next > 2 * kPrefetchDistance) {
      prefetch(&next[2 * kPrefetchDistance]);
      __builtin_prefetch(&next[kPrefetchDistance].first.site->image);
      __builtin_prefetch(&next[kPrefetchDistance].first.target->known_symbol);
    }
    next->first.past = &next->second;
    printer.print(next->first);
  }
}

void Page::format(TextBuffer& out, Printer& printer, const samples::Synthesizer* synthesizer,
                  const samples::Selection& selection) {
  printer.begin(out);
  const AnyLines any{printer, selection.judges_places() ? &selection : nullptr};
  std::array<size_t, Item::kTasks + 1> done{};
  for (const auto [kind, count, context] : items_) {
    const size_t first = std::exchange(done[kind], done[kind] + count);
    switch (kind) {
      case Item::kRuns:
        format_stretch(*synthesizer, {&runs_[first], count}, {}, any);
        break;
      case Item::kUnits:
        format_stretch(*synthesizer, {}, {&units_[first], count}, any);
        break;
      case Item::kSamples:
        print_samples(first, first + count, printer);
        break;
      case Item::kRecorded:
        recorded_.print(count, *context, printer);
        break;
      case Item::kBytes:
        out.append({&text_[first], count});
        break;
      case Item::kTasks:
        for (const Task& task : std::span(&tasks_[first], count)) task(printer);
        break;
    }
  }
  items_.clear();
  runs_.clear();
  units_.clear();
  samples_.clear();
  recorded_.clear();
  text_.clear();
  tasks_.clear();
  flows_.clear();
  memory_.release();
  context_ = nullptr;
  sixteenths_ = 0;
}

}  // namespace ptscript::print
