#include "print/page.h"

#include <algorithm>

namespace ptscript::print {
namespace {

// A page's samples are written on one core and read on another.
constexpr ptrdiff_t kPrefetchDistance = 8;

template <class T>
[[gnu::always_inline]] inline void prefetch(const T* item) {
  for (size_t at = 0; at < sizeof(T); at += 64) __builtin_prefetch(reinterpret_cast<const char*>(item) + at);
}

// The synthesizer's sink, for runs that depend on nothing before them.
struct Lines {
  Printer& printer;
  const samples::Selection* places;  // null if every place is selected

  [[gnu::always_inline]] void prefetch(const trace::Step& soon, const trace::Step& later) const {
    Printer::prefetch_site(*later.from);
    if (places != nullptr) return;
    Printer::prefetch_site(*later.to);
    Printer::prefetch_text(*soon.from);
    Printer::prefetch_text(*soon.to);
  }
  static bool needs_every_step() { return false; }
  void on_step(const trace::Step& /*step*/, const trace::Event* /*event*/) const {}
  [[gnu::always_inline]] void on_sample(const samples::Sample& sample, samples::Position /*position*/) const {
    if (places == nullptr || places->allows(*sample.site, sample.ip)) printer.print(sample);
  }
};

// A line is mostly copying, which wide registers halve. The loader picks the version for the processor.
#if defined(__x86_64__) && !defined(PTSCRIPT_SANITIZED)
[[gnu::target_clones("avx2", "default")]]
#endif
void format_run(const samples::Synthesizer& synthesizer, const samples::Run& run, Lines lines) {
  synthesizer.expand(run, lines);
}

}  // namespace

void Page::add(const samples::Run& run, unsigned density) {
  sixteenths_ += size_t{run.end - run.begin} * density;
  if (!items_.empty() && items_.back().context == run.context && items_.back().end == run.begin) {
    items_.back().end = run.end;
  } else {
    items_.push_back(run);
    sixteenths_ += 4;
  }
}

void Page::add(const samples::Sample& sample) {
  if (items_.empty() || items_.back().flow != nullptr || items_.back().end == 0) items_.emplace_back();
  items_.back().end++;
  auto& [kept, past] = samples_.emplace_back(sample, *sample.past);
  past.callchain = copy(past.callchain);
  past.last_branches = copy(past.last_branches);
  sixteenths_ += 16 * (1 + past.callchain.size() + past.last_branches.size());
  prefetch(&samples_.back() + kPrefetchDistance);
  if (context_ == nullptr || context_->cpu != sample.context->cpu ||
      context_->thread != sample.context->thread) {
    context_ = copy(std::span(sample.context, 1)).data();
  }
  kept.context = context_;
  if (sample.record == nullptr) return;
  past.trace = copy(past.trace);
  kept.record = copy(*sample.record);

  kept.site = copy(*sample.site);
  kept.target = copy(*sample.target);
  if (sample.instruction != nullptr) {
    auto* instruction = std::pmr::polymorphic_allocator<>(&memory_).new_object<code::Instruction>();
    instruction->raw = sample.instruction->raw;
    instruction->size = sample.instruction->size;
    instruction->mode = sample.instruction->mode;
    kept.instruction = instruction;
  }
  // A copy is far larger than its line, and the page should stay in the cache.
  sixteenths_ += 64 + sample.record->bytes.size() / 8;
}

void Page::add(std::string_view text) {
  if (text.empty()) return;
  items_.push_back({.begin = static_cast<uint32_t>(text.size())});
  text_ += text;
  sixteenths_ += text.size() / 8;
}

void Page::keep(const std::shared_ptr<const samples::Flow>& flow) { flows_.push_back(flow); }

template <class T>
std::span<const T> Page::copy(std::span<const T> items) {
  if (items.empty()) return {};
  T* kept = std::pmr::polymorphic_allocator<T>(&memory_).allocate(items.size());
  std::uninitialized_copy(items.begin(), items.end(), kept);
  return {kept, items.size()};
}

// The body of a sample owns nothing, so the copy need not be destroyed.
const recording::Record* Page::copy(const recording::Record& record) {
  auto* kept = std::pmr::polymorphic_allocator<>(&memory_).new_object<recording::Record>(record);
  namespace has = recording::sample_type;
  auto& body = std::get<recording::Sample>(kept->body);
  constexpr uint64_t kArrays = has::kRead | has::kCallchain | has::kBranchStack | has::kRegsUser |
                               has::kStackUser | has::kRegsIntr | has::kAux;
  if (!record.event->attr.samples(kArrays) && body.callchain.empty()) {
    kept->bytes = {};
    body.raw = copy(body.raw);
    return kept;
  }
  // Most of the room for a stack is left unfilled.
  const Bytes bytes = record.bytes;
  size_t gap = bytes.size(), gap_end = bytes.size();
  if (!body.user_stack.empty()) {
    const size_t start = body.user_stack.data() - bytes.data();
    gap = start + body.user_stack.size();
    gap_end = start + ByteReader(bytes.subspan(start - 8), "a stack's size", body.order).u64();
  }
  auto* into = static_cast<uint8_t*>(memory_.allocate(bytes.size(), 8));
  std::ranges::copy(bytes.first(gap), into);
  std::ranges::copy(bytes.subspan(gap_end), into + gap_end);
  kept->bytes = {into, bytes.size()};
  recording::read_body(*kept, record.as<recording::Sample>()->order);
  return kept;
}

const code::Site* Page::copy(const code::Site& site) {
  auto* kept = std::pmr::polymorphic_allocator<>(&memory_).new_object<code::Site>();
  kept->image = site.image;
  kept->offset = site.offset;
  return kept;
}

void Page::format(TextBuffer& out, Printer& printer, const samples::Synthesizer* synthesizer,
                  const samples::Selection& selection) {
  printer.begin(out);
  auto next_sample = samples_.begin();
  std::string_view text = text_;
  for (const Item& item : items_) {
    if (item.flow == nullptr) {
      out.append(text.substr(0, item.begin));
      text.remove_prefix(item.begin);
      for (const auto end = next_sample + item.end; next_sample != end; ++next_sample) {
        if (samples_.end() - next_sample > 2 * kPrefetchDistance) {
          prefetch(&next_sample[2 * kPrefetchDistance]);
          __builtin_prefetch(&next_sample[kPrefetchDistance].first.site->image);
          __builtin_prefetch(&next_sample[kPrefetchDistance].first.target->known_symbol);
        }
        next_sample->first.past = &next_sample->second;
        printer.print(next_sample->first);
      }
    } else {
      format_run(*synthesizer, item, {printer, selection.judges_places() ? &selection : nullptr});
    }
  }
  items_.clear();
  samples_.clear();
  text_.clear();
  flows_.clear();
  memory_.release();
  context_ = nullptr;
  sixteenths_ = 0;
}

}  // namespace ptscript::print
