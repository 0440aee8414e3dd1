#include "binary/anonymous_image.h"

#include "base/error.h"
#include "base/messages.h"
#include "binary/host.h"
#include "binary/paths.h"
#include "binary/text_file.h"

namespace ptscript::binary {

ImageNames perf_map_names(int32_t pid) {
  const std::string path = fmt::format("/tmp/perf-{}.map", pid);
  return {path, std::string(base_name(path)), path};
}

SymbolList AnonymousImage::load_symbols() const {
  SymbolList list;
  if (!has_perf_map_) return list;
  std::string file = finder_.local(path());
  // perf reads this machine's whatever --symfs says. On another machine that is another process's.
  if (!exists(file) && is_recorded_host(finder_.options())) file = path();
  if (!exists(file)) return list;

  const auto text = std::make_shared<std::string>();
  try {
    *text = read_to_end(file);
  } catch (const Error& error) {
    write_note(error.what());
  }
  std::vector<SymbolEntry> symbols;
  for_each_text_line(*text, [&](Fields fields) {
    const std::optional<uint64_t> start = fields.hex();
    const std::optional<uint64_t> size = fields.hex();
    if (start && size && *fields.rest() != '\0') {
      symbols.push_back(
          {.start = *start, .end = *start + std::min(*size, ~*start), .raw_name = fields.rest()});
    } else {
      note("{} has a line that is not START SIZE NAME", file);
    }
  });
  list.keep(text);
  list.add_as_they_are(symbols);
  if (!symbols.empty()) list.credit(file);
  return list;
}

const SymbolTable& AnonymousImage::symbol_table() const {
  return symbols_.get([&] { return load_symbols(); });
}

std::string AnonymousImage::problem() const {
  return fmt::format("no file holds the code in {}; have the JIT compiler write a jitdump file", path());
}

size_t AnonymousImage::read(uint64_t /*offset*/, std::span<uint8_t> /*into*/) const {
  write_note(problem());
  return 0;
}

Provenance AnonymousImage::provenance() const {
  Provenance result{.problem = problem(), .symbols_from = symbol_table().origin()};
  if (!result.symbols_from.empty()) result.copies.push_back({result.symbols_from, relative_path(path())});
  return result;
}

}  // namespace ptscript::binary
