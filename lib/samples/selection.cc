#include "samples/selection.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/words.h"

namespace ptscript::samples {

void NameList::add(std::string_view list) {
  constexpr std::string_view kFile = "file://";
  for (const std::string_view name : split(list)) {
    if (!name.starts_with(kFile)) {
      names_.emplace(name);
      continue;
    }
    const File file{std::string(name.substr(kFile.size()))};
    const std::vector<uint8_t> bytes = file.read(0, file.size());
    const std::string_view text = without_byte_order_mark(text_of(bytes));
    if (text.contains('\0')) fail("{} is not UTF-8 text", file.path());
    const std::vector<std::string_view> lines = split(text, "\r\n");
    if (lines.empty()) fail("{} has no names", file.path());
    names_.insert(lines.begin(), lines.end());
  }
}

void Selection::add_cpus(std::string_view list) {
  for (const std::string_view range : split(list)) {
    const size_t dash = range.find('-');
    const auto first = to_number(range.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : to_number(range.substr(dash + 1));
    if (!first || !last || *last < *first) fail("bad CPU list '{}': it is like 0,2-5", list);
    cpus_.emplace_back(*first, *last);
  }
}

void Selection::add_ids(std::set<int32_t>& ids, std::string_view list, std::string_view option) {
  for (const std::string_view word : split(list)) {
    const auto id = word == "-1" ? std::optional<uint64_t>(UINT32_MAX) : to_number(word);
    if (!id || *id > UINT32_MAX) fail("bad {} '{}': it is a list of numbers", option, list);
    ids.insert(static_cast<int32_t>(*id));
  }
}

// A name that reads as a hexadecimal number is an address as well.
void Selection::add_symbols(std::string_view list) {
  symbols_.add(list);
  for (std::string_view name : symbols_.names()) {
    if (name.starts_with("0x") || name.starts_with("0X")) name.remove_prefix(2);
    if (const auto address = to_number(name, 16)) addresses_.insert(*address);
  }
}

bool Selection::allows_cpu(int32_t cpu) const {
  const auto number = static_cast<uint64_t>(cpu);
  return cpus_.empty() || cpu < 0 ||
         std::ranges::any_of(
             cpus_, [&](const auto& range) { return range.first <= number && number <= range.second; });
}

bool Selection::allows_thread(const machine::ThreadView& thread) const {
  return (pids_.empty() || pids_.contains(thread.pid)) && (tids_.empty() || tids_.contains(thread.tid)) &&
         (comms_.empty() || comms_.contains(comm_of(thread)));
}

bool Selection::judge(const code::Site& site, uint64_t ip) const {
  bool allowed = dsos_.empty() || (site.image != nullptr && (dsos_.contains(site.image->short_name()) ||
                                                             dsos_.contains(site.image->path())));
  if (allowed && !symbols_.empty() &&
      (site.symbol() == nullptr || !symbols_.contains(site.symbol()->name()))) {
    allowed = false;
    if (!addresses_.empty() && site.image != nullptr) {
      // The verdict depends on where the image is mapped, so it cannot be kept.
      const auto after = addresses_.upper_bound(ip);
      return (after != addresses_.begin() &&
              ip - *std::prev(after) < std::max<uint64_t>(address_range_, 1)) ||
             (site.symbol() != nullptr && addresses_.contains(ip - site.offset + site.symbol()->start));
    }
  }
  site.selected.store(allowed ? kYes : kNo, std::memory_order_relaxed);
  return allowed;
}

std::string comm_of(const machine::ThreadView& thread) {
  return thread.comm.data() != nullptr ? std::string(thread.comm) : fmt::format(":{}", thread.tid);
}

}  // namespace ptscript::samples
