#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "binary/lazy.h"
#include "binary/symbol.h"
#include "binary/symbol_tree.h"

namespace ptscript::binary {

// Symbols on their way from files into a SymbolTable.
class SymbolList {
 public:
  // Adds one of a file's tables. A symbol of size zero grows to meet the next, and of all that start
  // at one address, only one will be found. Call this before any `add_as_they_are`.
  void add_table(std::vector<SymbolEntry> table);
  void add_as_they_are(std::span<const SymbolEntry> symbols);

  bool empty() const { return entries_.empty(); }
  // The one that perf prints of those that start at `offset`, or null. Valid until the next addition.
  SymbolEntry* starting_at(uint64_t offset);
  // Ends at each of the sorted `offsets` whatever runs across it.
  void cut_at(std::span<const uint64_t> offsets);

  // These keep alive the text that symbols point at.
  const char* keep(std::string text) { return texts_.emplace_back(std::move(text)).c_str(); }
  void keep(std::shared_ptr<const void> owner) { owners_.push_back(std::move(owner)); }

  // Says, for Provenance, where some of the symbols came from.
  void credit(const std::string& origin) { origin_ += (origin_.empty() ? "" : ", ") + origin; }

 private:
  friend class SymbolTable;
  struct Key {
    uint64_t start;
    uint32_t index;  // in entries_
  };

  void sort_new_entries();

  std::vector<SymbolEntry> entries_;  // in the order of addition
  std::vector<Key> sorted_;           // by start, then by index
  std::vector<size_t> table_ends_;    // in entries_
  std::deque<std::string> texts_;
  std::vector<std::shared_ptr<const void>> owners_;
  std::string origin_;
};

// Finds for an offset the symbol that perf finds. Building it demangles nothing: the choice among
// aliases, which compares demangled names, waits until one of them is asked for. Thread-safe.
class SymbolTable {
 public:
  explicit SymbolTable(SymbolList list);

  const Symbol* find(uint64_t offset) const;
  std::span<const Symbol> symbols() const { return symbols_; }
  std::span<const Symbol> starting_at(uint64_t offset) const;
  const std::string& origin() const { return list_.origin_; }

 private:
  // The symbols with one start.
  struct Group {
    uint64_t start;
    uint64_t overlap_end;  // below this, a symbol other than the chosen one may hold an offset
    uint32_t first;        // in symbols_
    uint32_t count;
  };

  const Group* group_at_or_before(uint64_t offset) const;
  const Symbol& chosen(const Group& group) const;

  SymbolList list_;  // only for what it keeps alive
  std::vector<Symbol> symbols_;
  std::vector<Group> groups_;
  mutable std::vector<std::atomic<const Symbol*>> chosen_;  // for each group, once known
  std::vector<const Symbol*> history_;                      // see SymbolTree
  Lazy<SymbolTree> tree_;
};

}  // namespace ptscript::binary
