// A program whose own work is the same on every run, and that leans on libc in each way that it can.
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noipa))

volatile size_t sink;
static char word[] = "errands";

APART int compare(const void* one, const void* other) { return *(const int*)one - *(const int*)other; }
APART void handler(int number) { sink = number; }
APART void leaf(void) { sink++; }
APART void tail_caller(void) { leaf(); }

APART void recurse(int depth) {
  if (depth != 0) recurse(depth - 1);
  sink++;
}

APART void round_of(size_t (*measure)(const char*)) {
  sink = strlen(word);
  sink = measure(word);
  tail_caller();
  sink++;
}

int main(int count, char** arguments) {
  int numbers[] = {3, 1, 2};
  qsort(numbers, 3, sizeof *numbers, compare);
  signal(SIGUSR1, handler);
  raise(SIGUSR1);
  for (int rounds = count > 1 ? atoi(arguments[1]) : 5; rounds > 0; rounds--) round_of(strlen);
  recurse(4);
  return 0;
}
