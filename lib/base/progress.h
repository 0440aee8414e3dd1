#pragma once

#include <chrono>
#include <cstdint>

namespace ptscript {

// A bar on stderr, with the rate and the time left. It shows only if stderr is a terminal and the output is
// not, and only once the run has lasted a second.
class Progress {
 public:
  explicit Progress(bool wanted = true);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // In bytes. Cheap enough to call very often.
  void update(uint64_t done, uint64_t total);

 private:
  using Clock = std::chrono::steady_clock;

  bool wanted_;
  bool shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point due_ = start_ + std::chrono::seconds(1);
};

}  // namespace ptscript
