#include "binary/function_image.h"

#include <algorithm>
#include <utility>

#include "base/messages.h"

namespace ptscript::binary {
namespace {

constexpr std::string_view kNoCode =
    "cannot find the code that the kernel made at run time; record with --kcore";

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
      kernel_(kernel) {}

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
