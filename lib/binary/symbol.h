#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "binary/demangle.h"

namespace ptscript::binary {

// The values are ELF's.
enum class Binding : uint8_t { local = 0, global = 1, weak = 2, unique = 10 };

enum class SymbolKind : uint8_t {
  function,
  resolver,    // of an IFUNC
  object,      // data
  label,       // without a type, as hand-written assembly leaves them
  plt_slot,    // a stub that jumps through the GOT
  plt_header,  // the code of lazy binding, which is the rest of .plt
};

// What a file says of one symbol. The strings belong to whatever read the file.
struct SymbolEntry {
  uint64_t start = 0;  // an offset in the image
  uint64_t end = 0;    // one past the last byte
  const char* raw_name = "";
  const char* source_file = "";  // of a local symbol, from STT_FILE
  // What a PLT slot leads to, raw: the imported symbol, or an IFUNC's resolver. Empty if unknown.
  const char* import = "";
  SymbolKind kind = SymbolKind::function;
  Binding binding = Binding::global;
  Demangling demangling = Demangling::none;

  bool is_plt_slot() const { return kind == SymbolKind::plt_slot; }
  bool is_plt() const { return is_plt_slot() || kind == SymbolKind::plt_header; }
  // One of size zero holds its start.
  bool holds(uint64_t offset) const { return offset == start || (offset > start && offset < end); }
  // Worked out afresh, and not yet printable.
  std::string demangled_name() const;
};

// A named range of an image. It keeps its address for as long as the image lives, so the address
// may serve as a key.
class Symbol : public SymbolEntry {
 public:
  explicit Symbol(const SymbolEntry& entry) : SymbolEntry(entry) {}
  Symbol(const Symbol& other) : SymbolEntry(other) {}
  Symbol& operator=(const Symbol&) = delete;
  ~Symbol();

  // The name to print: demangled on first use, and printable. Thread-safe.
  std::string_view name() const {
    const std::string* known = name_.load(std::memory_order_acquire);
    return known != nullptr ? *known : make_name();
  }

 private:
  const std::string& make_name() const;
  mutable std::atomic<const std::string*> name_ = nullptr;
};

}  // namespace ptscript::binary
