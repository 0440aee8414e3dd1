#include "binary/image.h"

#include "base/messages.h"
#include "binary/symbol_table.h"

namespace ptscript::binary {

Image::Image(ImageKind kind, const ImageNames& raw_names)
    : kind_(kind),
      names_{printable(raw_names.name), printable(raw_names.short_name), printable(raw_names.path)} {}

const Symbol* Image::symbol_at(uint64_t offset) const { return symbol_table().find(offset); }

std::span<const Symbol> Image::symbols() const { return symbol_table().symbols(); }

std::span<const Symbol> Image::aliases(const Symbol& symbol) const {
  return symbol_table().starting_at(symbol.start);
}

std::vector<const Symbol*> Image::find_symbols(std::string_view name) const {
  std::vector<const Symbol*> found;
  for (const Symbol& symbol : symbols()) {
    if (symbol.raw_name == name || symbol.name() == name) found.push_back(&symbol);
  }
  return found;
}

}  // namespace ptscript::binary
