#include "binary/function_image.h"

#include <algorithm>
#include <utility>

#include "base/messages.h"

namespace ptscript::binary {
namespace {

constexpr std::string_view kNoCode =
    "cannot find the code that the kernel made at run time; record with --kcore";

SourceLine source_of(const RangeLine& line) {
  return {.file = line.file, .line = line.line, .text = line.text};
}

}  // namespace

FunctionImage::FunctionImage(ImageKind kind, const ImageNames& names, std::string function, uint64_t start,
                             uint64_t length, Demangling demangling)
    : Image(kind, names),
      function_(std::move(function)),
      symbol_{.start = start,
              .end = start + std::min(length, ~start),
              .raw_name = function_.c_str(),
              .demangling = demangling} {}

std::span<uint8_t> FunctionImage::clip(uint64_t offset, std::span<uint8_t> into) const {
  return into.first(symbol_.holds(offset) ? std::min(into.size(), symbol_.end - offset) : 0);
}

const SymbolTable& FunctionImage::symbol_table() const {
  return symbols_.get([&] {
    SymbolList list;
    list.add_as_they_are({&symbol_, 1});
    return list;
  });
}

RangeImage::RangeImage(NamedRange range, const KernelSlot& kernel)
    : FunctionImage(ImageKind::range, {range.name, range.name, range.name}, range.name, range.start,
                    range.length, Demangling::none),
      code_(std::move(range.code)),
      kernel_(kernel),
      read_lines_(std::move(range.lines)) {}

const std::vector<RangeLine>& RangeImage::lines() const {
  return lines_.get([&] {
    std::vector<RangeLine> lines = read_lines_ ? read_lines_() : std::vector<RangeLine>();
    std::ranges::stable_sort(lines, {}, &RangeLine::start);
    return lines;
  });
}

std::optional<SourceLine> RangeImage::line_at(uint64_t offset) const {
  const auto after = std::ranges::upper_bound(lines(), offset, {}, &RangeLine::start);
  if (after == lines().begin() || offset >= end()) return std::nullopt;
  return source_of(*std::prev(after));
}

void RangeImage::for_each_line(const std::function<void(const LineRange&)>& visit) const {
  const std::vector<RangeLine>& all = lines();
  for (size_t i = 0; i < all.size(); i++)
    visit({all[i].start, i + 1 < all.size() ? all[i + 1].start : end(), source_of(all[i]), true});
}

// The running kernel may have reused the memory since, so only a copy will do.
const Kcore* RangeImage::kcore() const {
  const KernelImage* kernel = kernel_;
  const Kcore* kcore = kernel == nullptr ? nullptr : kernel->kcore();
  return kcore != nullptr && kcore->file().path() != kRunningKcore &&
                 kcore->layout().extent_at(start()) != nullptr
             ? kcore
             : nullptr;
}

size_t RangeImage::read(uint64_t offset, std::span<uint8_t> into) const {
  if (!code_.empty()) return copy_from(code_, offset - start(), clip(offset, into));
  if (kcore() != nullptr) return kcore()->read(offset, clip(offset, into));
  write_note(kNoCode);
  return 0;
}

Provenance RangeImage::provenance() const {
  Provenance result{.symbols_from = "the recording"};
  if (!has_code()) result.problem = kNoCode;
  if (has_code()) result.file = code_.empty() ? kcore()->file().path() : "the recording";
  return result;
}

}  // namespace ptscript::binary
