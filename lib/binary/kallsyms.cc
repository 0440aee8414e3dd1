#include "binary/kallsyms.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "binary/elf_symbols.h"
#include "binary/paths.h"
#include "binary/text_file.h"

namespace ptscript::binary {

Kallsyms::Kallsyms(std::string path, const KernelAnchor& anchor)
    : path_(std::move(path)), text_(read_to_end(path_)) {
  std::optional<uint64_t> anchor_address;
  for_each_text_line(text_, [&](Fields fields) {
    const std::optional<uint64_t> address = fields.hex();
    const char type = *fields.word();  // as nm prints it
    const char* name = fields.word();
    if (!address || *name == '\0') return;
    if (!anchor_address && name == anchor.name) anchor_address = address;
    const auto is_one_of = [&](std::string_view types) { return types.find(type) != std::string_view::npos; };
    if (!is_one_of("TtWwDdBb") || is_kernel_bookkeeping(name)) return;
    const Binding binding = type == 'W' ? Binding::weak : is_one_of("TDB") ? Binding::global : Binding::local;
    entries_.push_back({{.start = *address,
                         .end = *address,
                         .raw_name = name,
                         .kind = is_one_of("TtWw") ? SymbolKind::function : SymbolKind::object,
                         .binding = binding},
                        fields.word()});
  });
  std::stable_sort(entries_.begin(), entries_.end(),
                   [](const Entry& a, const Entry& b) { return a.symbol.start < b.symbol.start; });
  if (entries_.empty()) fail("{} lists no symbols", path_);
  if (entries_.back().symbol.start == 0) fail("{} hides its addresses: see kernel.kptr_restrict", path_);
  if (anchor.address != 0 && !anchor.name.empty()) {
    if (!anchor_address) fail("{} lacks {}, by which the recording places the kernel", path_, anchor.name);
    slide_ = anchor.address - *anchor_address;
  }
  end_modules();
}

// A symbol reaches to the next, but the last of a module must not claim the gap after it.
void Kallsyms::end_modules() {
  constexpr uint64_t kPage = 4096;
  for (size_t i = 0; i + 1 < entries_.size(); i++) {
    SymbolEntry& symbol = entries_[i].symbol;
    if (entries_[i].module == entries_[i + 1].module) continue;
    symbol.end = std::min((symbol.start + 2 * kPage - 1) & -kPage, entries_[i + 1].symbol.start);
  }
}

void Kallsyms::add_symbols_of(std::string_view module, SymbolList& list) const {
  // Modules do not move with the kernel, so another boot's addresses say nothing of them.
  if (!module.empty() && !is_of_recorded_boot()) return;
  std::vector<SymbolEntry> table;
  for (const Entry& entry : entries_) {
    if (entry.module != module) continue;
    SymbolEntry& symbol = table.emplace_back(entry.symbol);
    symbol.start += slide_;
    symbol.end += slide_;
  }
  if (table.empty()) return;
  list.add_table(table);
  list.credit(path_);
}

void Kallsyms::add_all_symbols(SymbolList& list) const {
  std::vector<SymbolEntry> table;
  table.reserve(entries_.size());
  for (const Entry& entry : entries_) table.push_back(entry.symbol);
  list.add_table(table);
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
