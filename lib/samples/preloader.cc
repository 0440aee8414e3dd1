#include "samples/preloader.h"

#include "binary/debuginfod.h"

namespace ptscript::samples {
namespace {

constexpr uint64_t kLongRecording = 16 << 20;
// If no thread can be started, nothing is lost.
constexpr std::launch kIfPossible = std::launch::async | std::launch::deferred;

}  // namespace

// A guess is no reason to download.
Preloader::Preloader(const recording::Recording& recording, bool inlines)
    : wants_libc_(!binary::has_debuginfod()) {
  if (recording.auxtrace_info() || recording.files().front().file.size() < kLongRecording) return;
  for (const recording::Event& event : recording.events()) {
    wants_kernel_ |= !event.attr.has(recording::AttrFlag::kExcludeKernel);
    wants_dwarf_ |= inlines && event.attr.samples(recording::sample_type::kCallchain) &&
                    !event.attr.has(recording::AttrFlag::kExcludeUser);
  }
}

void Preloader::on_mapped(const binary::Image& image, uint64_t offset) {
  if (image.kind() == binary::ImageKind::kernel && std::exchange(wants_kernel_, false))
    kernel_ = std::async(kIfPossible, [&image] { image.symbols(); });
  if (image.short_name().starts_with("libc.so") && std::exchange(wants_libc_, false)) {
    libc_ = std::async(kIfPossible, [&image, offset, dwarf = wants_dwarf_] {
      if (image.has_code() && !image.symbols().empty() && dwarf) image.line_at(offset);
    });
  }
}

}  // namespace ptscript::samples
