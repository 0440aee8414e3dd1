#include "report/sequences.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace ptscript::report {
namespace {

// The most items in a group that is folded.
constexpr size_t kLongestGroup = 16;

}  // namespace

std::vector<std::string> name_threads(std::span<const machine::Thread* const> threads) {
  std::vector<size_t> order(threads.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](size_t i) { return threads[i] != nullptr ? threads[i]->index : ~0U; });
  std::vector<std::string> names(threads.size());
  std::unordered_map<const machine::Thread*, std::string> known;
  size_t roots = 0;
  for (const size_t i : order) {
    const auto parent =
        threads[i] != nullptr && threads[i]->parent != nullptr ? known.find(threads[i]->parent) : known.end();
    names[i] = parent == known.end() ? std::to_string(++roots)
                                     : fmt::format("{}.{}", parent->second, threads[i]->birth_order + 1);
    known[threads[i]] = names[i];
  }
  return names;
}

void Sequences::on_enter(const Thread& thread, FunctionId function, Entry entry, uint64_t ordinal) {
  Tally::on_enter(thread, function, entry, ordinal);
  std::vector<Shape>& open = open_[thread];
  if (open.empty()) open.emplace_back();
  open.push_back({function});
}

void Sequences::on_leave(const Thread& thread, bool cut) {
  Tally::on_leave(thread, cut);
  std::vector<Shape>& open = open_[thread];
  const uint32_t shape = intern(std::move(open.back()));
  open.pop_back();
  append(open.back().items, shape);
}

void Sequences::on_end(const Thread& thread) {
  Tally::on_end(thread);
  std::vector<Shape> open = std::move(open_[thread]);
  if (open.empty()) return;
  threads_.push_back(thread.view.thread);
  finished_.push_back(std::move(open.front().items));
}

uint32_t Sequences::intern(Shape shape) {
  const auto [entry, is_new] = numbers_.try_emplace(std::move(shape), shapes_.size());
  if (is_new) shapes_.push_back(&entry->first);
  return entry->second;
}

void Sequences::append(std::vector<Item>& items, uint32_t shape) {
  if (!items.empty() && items.back().shape == shape) {
    items.back().count++;
  } else {
    items.push_back({shape, 1});
  }
  while (fold(items)) {
  }
}

// Folds the last items, if they repeat those before them.
bool Sequences::fold(std::vector<Item>& items) {
  for (size_t size = 2; size <= kLongestGroup && size < items.size(); size++) {
    const std::span<const Item> last = std::span(items).last(size);
    const size_t rest = items.size() - size;
    const Shape& before = *shapes_[items[rest - 1].shape];
    if (before.function == 0 && std::ranges::equal(before.items, last)) {
      items.resize(rest);
      items.back().count++;
      return true;
    }
    if (rest >= size && std::ranges::equal(std::span(items).subspan(rest - size, size), last)) {
      const Item group{intern({0, {last.begin(), last.end()}}), 2};
      items.resize(rest - size);
      items.push_back(group);
      return true;
    }
  }
  return false;
}

std::map<std::string, Baseline::Sequence> Sequences::by_thread(const Functions& functions) const {
  std::map<std::string, Baseline::Sequence> result;
  const std::vector<std::string> names = name_threads(threads_);
  for (size_t i = 0; i < names.size(); i++) {
    std::vector<Baseline::Line>& lines = result[names[i]].emplace();
    for (std::vector<std::span<const Item>> left = {finished_[i]}; !left.empty();) {
      if (left.back().empty()) {
        left.pop_back();
        continue;
      }
      const Item item = left.back().front();
      const Shape& shape = *shapes_[item.shape];
      lines.push_back({static_cast<uint32_t>(left.size()), item.count, functions[shape.function].name});
      left.back() = left.back().subspan(1);
      left.emplace_back(shape.items);
    }
  }
  return result;
}

}  // namespace ptscript::report
