// Leaves functions in every way but a plain return. After each detour it calls a function named
// after_*, whose call stack a test can check.
#include <setjmp.h>
#include <signal.h>

#include <cstdio>

// Plain names, and no function folded into another.
#define FUNCTION extern "C" [[gnu::noinline, gnu::used]]

volatile int sink;
jmp_buf escape;
sigjmp_buf escape_from_handler;

FUNCTION void after_tail_call() { sink = 1; }
FUNCTION void after_library_call() { sink = 2; }
FUNCTION void after_longjmp() { sink = 3; }
FUNCTION void after_exception() { sink = 4; }
FUNCTION void after_signal() { sink = 5; }
FUNCTION void after_siglongjmp() { sink = 6; }
FUNCTION void after_recursion() { sink = 7; }
FUNCTION void in_handler() { sink = 8; }

// Calls `action` beneath so many frames.
FUNCTION void descend(int depth, void (*action)()) {
  if (depth == 0) {
    action();
  } else {
    descend(depth - 1, action);
  }
  sink = depth;
}

FUNCTION void tail_callee() { sink = 9; }
FUNCTION void tail_caller() { tail_callee(); }

FUNCTION void handler(int number) {
  in_handler();
  if (number == SIGUSR2) siglongjmp(escape_from_handler, 1);
}

FUNCTION void detours() {
  tail_caller();
  after_tail_call();

  std::puts("detours");
  after_library_call();

  if (setjmp(escape) == 0) descend(4, [] { longjmp(escape, 1); });
  after_longjmp();

  try {
    descend(3, [] { throw 1; });
  } catch (int) {
    sink = 0;
  }
  after_exception();

  descend(2, [] { raise(SIGUSR1); });
  after_signal();

  if (sigsetjmp(escape_from_handler, 1) == 0) descend(2, [] { raise(SIGUSR2); });
  after_siglongjmp();

  descend(90, tail_callee);  // deeper than the processor's stack of return addresses
  after_recursion();
  sink = 0;
}

int main() {
  signal(SIGUSR1, handler);
  signal(SIGUSR2, handler);
  detours();
}
