// The trace tells what ran, and the line table all that could have. A line counts as often as the
// instruction of it that ran most. Each conditional jump is a pair of branches: taken, and not.
#include "report/lcov.h"

#include <algorithm>

#include "base/error.h"
#include "base/messages.h"
#include "code/graph.h"
#include "report/block_counts.h"
#include "report/lines.h"

namespace ptscript::report {
namespace {

using Count = BlockCounts::Count;

struct Coverage {
  struct Entry {
    uint32_t line = 0;
    uint64_t calls = 0;
  };
  std::map<uint32_t, uint64_t> lines;
  std::map<uint32_t, std::vector<Count>> jumps;  // by line
  std::map<std::string, Entry> functions;
};
using Sources = std::map<std::string, Coverage>;

// The copies of a line, in templates or where it was inlined, add up.
void add_lines(Sources& sources, const binary::Image& image, const BlockCounts::ByOffset& counts,
               Functions& functions) {
  std::map<std::tuple<Coverage*, uint32_t, const binary::Symbol*>, uint64_t> copies;
  image.for_each_line([&](const binary::LineRange& range) {
    const binary::Symbol* symbol = image.symbol_at(range.start);
    if (range.at.line == 0 || range.at.file.empty() || (range.start == range.end && !range.is_statement) ||
        !functions.is(functions.of(&image, symbol, range.start), Functions::kSelected)) {
      return;
    }
    Coverage& coverage = sources[source_path(range.at)];
    uint64_t& most = copies[{&coverage, range.at.line, symbol}];
    std::array<uint8_t, code::kMaxInstructionSize> bytes{};
    uint64_t offset = range.start;
    do {
      const auto found = counts.find(offset);
      const Count count = found != counts.end() ? found->second : Count();
      most = std::max(most, count.runs);
      const auto operation =
          code::decode({bytes.data(), image.read(offset, bytes)}, code::native_mode(image));
      if (!operation || offset == range.end) break;
      if (operation->exit == code::Exit::kConditional) coverage.jumps[range.at.line].push_back(count);
      offset += operation->size;
    } while (offset < range.end);
  });
  for (const auto& [copy, count] : copies) std::get<0>(copy)->lines[std::get<1>(copy)] += count;
}

void add_functions(Sources& sources, const binary::Image& image, const BlockCounts::ByOffset& counts,
                   Functions& functions) {
  for (const binary::Symbol& symbol : image.symbols()) {
    std::string name = printable(symbol.raw_name);
    if (symbol.kind != binary::SymbolKind::function || &preferred_alias(image, symbol) != &symbol ||
        name.contains(".cold") ||
        !functions.is(functions.of(&image, &symbol, symbol.start), Functions::kSelected)) {
      continue;
    }
    const std::vector<binary::SourceFrame> frames = image.source_at(symbol.start);
    if (frames.empty() || frames.back().at.line == 0) continue;
    // The format has no escape for a comma. Names stay mangled, for genhtml --demangle-cpp.
    std::ranges::replace(name, ',', '_');
    Coverage::Entry& entry = sources[source_path(frames.back().at)].functions[name];
    entry.line = frames.back().at.line;
    if (const auto found = counts.find(symbol.start); found != counts.end())
      entry.calls += found->second.runs;
  }
}

void print_source(Lines& out, const std::string& path, const Coverage& coverage) {
  out.add("TN:\nSF:{}\n", path);
  size_t hit = 0;
  for (const auto& [name, entry] : coverage.functions) out.add("FN:{},{}\n", entry.line, name);
  for (const auto& [name, entry] : coverage.functions) {
    out.add("FNDA:{},{}\n", entry.calls, name);
    hit += entry.calls != 0 ? 1 : 0;
  }
  out.add("FNF:{}\nFNH:{}\n", coverage.functions.size(), std::exchange(hit, 0));
  size_t branches = 0;
  for (const auto& [line, jumps] : coverage.jumps) {
    size_t number = 0;
    for (const Count& jump : jumps) {
      for (const uint64_t count : {jump.runs - jump.taken, jump.taken}) {
        out.add("BRDA:{},0,{},{}\n", line, number++, jump.runs == 0 ? "-" : std::to_string(count));
        hit += count != 0 ? 1 : 0;
      }
    }
    branches += number;
  }
  out.add("BRF:{}\nBRH:{}\n", branches, std::exchange(hit, 0));
  for (const auto& [line, count] : coverage.lines) {
    out.add("DA:{},{}\n", line, count);
    hit += count != 0 ? 1 : 0;
  }
  out.add("LF:{}\nLH:{}\nend_of_record\n", coverage.lines.size(), hit);
}

}  // namespace

void print_lcov(Pass& pass) {
  BlockCounts blocks;
  pass.run(blocks);
  const auto counts = blocks.by_instruction();
  std::multimap<std::string_view, const binary::Image*> images;
  for (const auto& [image, offsets] : counts) images.emplace(image->path(), image);
  Sources sources;
  for (const auto& [path, image] : images) {
    add_lines(sources, *image, counts.at(image), pass.functions());
    add_functions(sources, *image, counts.at(image), pass.functions());
  }
  if (sources.empty()) fail("no selected code that ran has source lines; build it with -g");
  Lines out;
  for (const auto& [path, coverage] : sources) print_source(out, path, coverage);
  out.flush();
}

}  // namespace ptscript::report
