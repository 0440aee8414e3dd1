// perf's --dlfilter: a shared object that sees each sample, and says whether to print it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "samples/sequencer.h"
#include "samples/session.h"

namespace ptscript::samples {

struct DlfilterOptions {
  std::string file;  // empty for none
  std::vector<std::string> arguments;
};

// The filter has given up. All that came before is good.
class DlfilterError : public Error {
 public:
  using Error::Error;
};

// The filter's state is global, so there can be one at a time, on one thread.
class Dlfilter final : public Gate {
 public:
  // Takes what the filter prints to its standard output, as soon as the call that printed it returns.
  using Print = std::function<void(std::string_view)>;

  // Loads the filter. Throws an Error if it cannot.
  Dlfilter(const DlfilterOptions& options, Print print);
  ~Dlfilter() override;

  // `trace` is null if there is none. With `kernel_path`, the kernel goes by the name of its file.
  void start(const Session& session, const trace::Config* trace, const Selection& selection,
             bool kernel_path);
  bool admits_early(const Sample& sample) override;
  bool admits(const Sample& sample) override;
  // Also unloads it.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// --list-dlfilters: those in the current folder and in perf's own.
std::string list_dlfilters(bool at_length);

}  // namespace ptscript::samples
