#include "binary/kallsyms.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "binary/elf_symbols.h"
#include "binary/paths.h"
#include "binary/text_file.h"

namespace ptscript::binary {

namespace {

bool is_one_of(char type, std::string_view types) { return types.contains(type); }

}  // namespace

Kallsyms::Kallsyms(std::string path, const KernelAnchor& anchor)
    : path_(std::move(path)), text_(read_to_end(path_)) {
  std::optional<uint64_t> anchor_address;
  const auto place_of = [&](std::string_view word) {
    return static_cast<uint32_t>(word.data() - text_.data());
  };
  constexpr size_t kShortLine = 24;  // room that is not used costs nothing
  entries_.reserve(text_.size() / kShortLine);
  for_each_text_line(text_, [&](Fields fields) {
    const std::optional<uint64_t> address = fields.hex();
    const std::string_view type = fields.word(), name = fields.word(), module = fields.word();
    if (!address || name.empty()) return;
    if (!anchor_address && name == anchor.name) anchor_address = address;
    if (!is_one_of(type[0], "tTWwDdBb") || is_kernel_bookkeeping(name)) return;
    text_[place_of(name) + name.size()] = '\0';
    entries_.push_back(
        {*address, place_of(name), place_of(module), static_cast<uint16_t>(module.size()), type[0]});
  });
  // Only the modules are out of order.
  const auto by_address = [](const Entry& a, const Entry& b) { return a.address < b.address; };
  const auto rest = std::ranges::is_sorted_until(entries_, by_address);
  std::stable_sort(rest, entries_.end(), by_address);
  std::ranges::inplace_merge(entries_, rest, by_address);
  if (entries_.empty()) fail("{} lists no symbols", path_);
  if (entries_.back().address == 0) fail("{} hides its addresses: see kernel.kptr_restrict", path_);
  if (anchor.address != 0 && !anchor.name.empty()) {
    if (!anchor_address) fail("{} lacks {}, by which the recording places the kernel", path_, anchor.name);
    slide_ = anchor.address - *anchor_address;
  }
}

SymbolEntry Kallsyms::symbol_of(size_t index) const {
  constexpr uint64_t kPage = 4096;
  const Entry& entry = entries_[index];
  uint64_t end = entry.address;
  // A symbol reaches to the next, but the last of a module must not claim the gap after it.
  if (index + 1 < entries_.size() && module_of(entry) != module_of(entries_[index + 1]))
    end = std::min((entry.address + 2 * kPage - 1) & -kPage, entries_[index + 1].address);
  return {.start = entry.address,
          .end = end,
          .raw_name = &text_[entry.name],
          .kind = is_one_of(entry.type, "tTWw") ? SymbolKind::function : SymbolKind::object,
          .binding = entry.type == 'W'              ? Binding::weak
                     : is_one_of(entry.type, "TDB") ? Binding::global
                                                    : Binding::local};
}

void Kallsyms::add_symbols_of(std::string_view module, SymbolList& list) const {
  // Modules do not move with the kernel, so another boot's addresses say nothing of them.
  if (!module.empty() && !is_of_recorded_boot()) return;
  std::vector<SymbolEntry> table;
  if (module.empty()) table.reserve(entries_.size());
  for (size_t index = 0; index < entries_.size(); index++) {
    if (module_of(entries_[index]) != module) continue;
    SymbolEntry& symbol = table.emplace_back(symbol_of(index));
    symbol.start += slide_;
    symbol.end += slide_;
  }
  if (table.empty()) return;
  list.add_table(std::move(table));
  list.credit(path_);
}

void Kallsyms::add_all_symbols(SymbolList& list) const {
  std::vector<SymbolEntry> table;
  table.reserve(entries_.size());
  for (size_t index = 0; index < entries_.size(); index++) table.push_back(symbol_of(index));
  list.add_table(std::move(table));
  list.credit(path_);
}

Kcore::Kcore(const std::string& path, const std::string& modules_path) {
  const File file(path);
  try {
    file_ = ElfFile::open(file);
  } catch (const Error& error) {
    fail("cannot use {}: {}", path, error.what());
  }
  if (file_->segments().empty()) fail("cannot use {}: it is no core file", path);
  layout_ = Layout::of_kernel(*file_, 0);
  if (!exists(modules_path)) return;
  std::string text = read_to_end(modules_path);
  for_each_text_line(text, [&](Fields fields) {
    const std::string name = fmt::format("[{}]", fields.word());
    // Its size, its count of users, their names and its state come before its address.
    for (int i = 0; i < 4; i++) fields.word();
    if (const std::optional<uint64_t> address = fields.hex()) modules_[name] = *address;
  });
}

bool Kcore::has_module(const std::string& name, uint64_t address) const {
  const auto module = modules_.find(name);
  return module != modules_.end() && module->second == address;
}

}  // namespace ptscript::binary
