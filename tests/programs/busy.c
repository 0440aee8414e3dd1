// Work of many kinds for perf record to sample: recursion, inlined code, callbacks, signals, the vDSO and
// system calls. The argument is the number of rounds.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

static inline int spin(int count) {
  int sum = 0;
  for (volatile int i = 0; i < count; i++) sum += i;
  return sum & 0xff;
}

__attribute__((noinline)) int descend(int depth) {
  return depth == 0 ? spin(3000) : descend(depth - 1) / 3 + spin(200);
}

static void on_signal(int number) { descend(number); }

int main(int argc, char** argv) {
  enum { kCount = 300 };
  signal(SIGUSR1, on_signal);
  for (int rounds = argc > 1 ? atoi(argv[1]) : 1; rounds > 0; rounds--) {
    int numbers[kCount];
    for (int i = 0; i < kCount; i++) numbers[i] = rand();
    qsort(numbers, kCount, sizeof *numbers, compare);
    descend(20);
    raise(SIGUSR1);
    struct timespec now;
    for (int i = 0; i < 100; i++) clock_gettime(CLOCK_MONOTONIC, &now);
    char text[64];
    snprintf(text, sizeof text, "%f", rounds * 1.5 + getppid());
  }
}
