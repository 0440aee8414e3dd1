// Control flow that is hard to follow: threads, fork, exceptions, longjmp, signals, dlopen, USDT probes.
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace work {
volatile long sink;
jmp_buf escape;

[[gnu::noinline]] long descend(int depth) { return depth ? descend(depth - 1) + sink : 1; }
[[gnu::noinline]] void bail(int depth) {
  if (depth == 0) longjmp(escape, 1);
  if (depth > 0) bail(depth - 1);
  sink = depth;
}
[[gnu::noinline]] void fail(int n) { throw std::runtime_error(std::to_string(n)); }

template <class Key>
[[gnu::noinline]] void tally(int rounds) {
  std::map<Key, long> counts;
  for (int i = 0; i < rounds; i++) counts[std::to_string(i * 7919 % 1000)] += descend(i % 100 ? i % 5 : 90);
  DTRACE_PROBE1(tangle, tallied, counts.size());
}
}  // namespace work

int main(int, char** argv) {
  signal(SIGUSR1, [](int) { work::sink = work::descend(3); });
  raise(SIGUSR1);
  if (!setjmp(work::escape)) work::bail(5);
  for (int i = 0; i < 3; i++) try {
      work::fail(i);
    } catch (const std::exception&) {
    }
  for (const char* name : {"first", "second"}) {
    void* library = dlopen(argv[1], RTLD_LAZY);
    work::sink = reinterpret_cast<int (*)(int)>(dlsym(library, name))(1);
    dlclose(library);
  }
  if (fork() == 0) return work::tally<std::string>(200), 0;
  wait(nullptr);
  std::vector<std::jthread> pool;
  for (int i = 0; i < 6; i++) pool.emplace_back(work::tally<std::string>, 500);
}
