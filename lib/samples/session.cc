#include "samples/session.h"

#include "base/workers.h"
#include "machine/replay.h"

namespace ptscript::samples {
namespace {

binary::Options completed(binary::Options options, const recording::Recording& recording) {
  options.kcore_dir = recording.kcore_dir();
  options.hostname = recording.features().hostname;
  options.kernel_release = recording.features().os_release;
  options.written = recording.files().front().file.modified();
  return options;
}

// Then its symbols will be wanted, and they take about as long to read as the side band does.
bool has_many_kernel_samples(const recording::Recording& recording) {
  constexpr uint64_t kMany = 16 << 20;
  const auto samples_kernel = [](const recording::Event& event) {
    return !event.attr.has(recording::AttrFlag::kExcludeKernel);
  };
  return !recording.auxtrace_info() && recording.files().front().file.size() >= kMany &&
         std::any_of(recording.events().begin(), recording.events().end(), samples_kernel);
}

}  // namespace

Session::Session(std::unique_ptr<const recording::Recording> recording, const InputOptions& options)
    : options_(options),
      recording_(std::move(recording)),
      library_(completed(options.binaries, *recording_)),
      machine_(machine::replay(*recording_, library_, jobs() > 1 && has_many_kernel_samples(*recording_))) {}

unsigned Session::jobs() const { return options_.jobs != 0 ? options_.jobs : Workers::available(); }

std::unique_ptr<trace::Trace> Session::open_trace(trace::Options options) const {
  std::optional<trace::Config> config = trace::read_config(*recording_);
  if (!config) return nullptr;
  options.recovery = options_.recovery;
  options.chunk_size = options_.chunk_size;
  return std::make_unique<trace::Trace>(*recording_, *machine_, std::move(*config), std::move(options));
}

}  // namespace ptscript::samples
