#include "base/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace ptscript {

Progress::Progress(bool wanted)
    : wanted_(wanted && isatty(STDERR_FILENO) != 0 && isatty(STDOUT_FILENO) == 0) {}

Progress::~Progress() {
  if (shown_) std::fputs("\x1b[K", stderr);
}

void Progress::update(uint64_t done, uint64_t total) {
  constexpr int kWidth = 30;
  if (!wanted_ || done == 0 || done > total || Clock::now() < due_) return;
  due_ = Clock::now() + std::chrono::milliseconds(200);
  shown_ = true;
  const double rate =
      static_cast<double>(done) / std::chrono::duration<double>(Clock::now() - start_).count();
  const auto left = static_cast<uint64_t>(static_cast<double>(total - done) / rate);
  // The cursor goes back to the start of the line, so that a message is written over the bar.
  const std::string bar = fmt::format("[{:<{}}] {:3}%  {:.1f} MB/s  {}:{:02} left\x1b[K\r",
                                      std::string(done * kWidth / total, '#'), kWidth, done * 100 / total,
                                      rate / 1e6, left / 60, left % 60);
  std::fputs(bar.c_str(), stderr);
}

}  // namespace ptscript
