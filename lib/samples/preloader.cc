#include "samples/preloader.h"

#include <algorithm>

#include "binary/debuginfod.h"

namespace ptscript::samples {
namespace {

constexpr uint64_t kLongRecording = 16 << 20;
constexpr uint64_t kLongTrace = 2 << 20;
constexpr uint64_t kLargeFile = 8 << 20;  // of code
constexpr size_t kMostLargeFiles = 4;
// If no thread can be started, nothing is lost.
constexpr std::launch kIfPossible = std::launch::async | std::launch::deferred;

}  // namespace

// A guess is no reason to download.
Preloader::Preloader(const recording::Recording& recording, bool inlines)
    : wants_libc_(!binary::has_debuginfod()),
      wants_large_files_(wants_libc_ && recording.files().front().file.size() >= kLongTrace) {
  if (recording.auxtrace_info()) wants_dwarf_ = inlines && wants_large_files_;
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

void Preloader::on_loaded(const binary::Image& image, const binary::Mapping& mapping) {
  if (wants_large_files_ && image.kind() == binary::ImageKind::file && mapping.executable &&
      mapping.length >= kLargeFile && large_files_.size() < kMostLargeFiles &&
      !std::ranges::contains(large_files_, &image)) {
    large_files_.push_back(&image);
  }
}

void Preloader::load_large_files(bool with_landing_pads) {
  for (const binary::Image* image : std::exchange(large_files_, {})) {
    others_.push_back(std::async(kIfPossible, [image, with_landing_pads] {
      if (image->has_code() && !image->symbols().empty() && with_landing_pads) image->landing_pads();
    }));
  }
}

}  // namespace ptscript::samples
