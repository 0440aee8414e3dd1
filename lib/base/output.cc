#include "base/output.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/error.h"

namespace ptscript {

void prepare_output() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // This is the most that anyone may ask for by default. It fails, harmlessly, if the output is no pipe.
  fcntl(STDOUT_FILENO, F_SETPIPE_SZ, 1 << 20);
}

// vmsplice would save a copy, but it lends the pages: a reader that splices them on still holds them after
// the pipe has drained, and would see them change.
void write_output(std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(STDOUT_FILENO, text.data(), text.size());
    if (count >= 0) {
      text.remove_prefix(count);
    } else if (errno == EPIPE) {
      throw OutputClosed();
    } else if (errno == EAGAIN) {
      pollfd output{STDOUT_FILENO, POLLOUT, 0};
      poll(&output, 1, -1);
    } else if (errno != EINTR) {
      fail("cannot write the output: {}", std::strerror(errno));
    }
  }
}

void TextBuffer::grow(size_t size) {
  const std::string_view old = text();
  // The first area is too small for a huge page, which a short run would wait for longer than it gains.
  Pages larger(std::max<size_t>(2 * (old.size() + size), 1 << 20));
  start_ = reinterpret_cast<char*>(larger.data());
  end_ = std::copy(old.begin(), old.end(), start_);
  limit_ = start_ + larger.size();
  pages_ = std::move(larger);
}

}  // namespace ptscript
