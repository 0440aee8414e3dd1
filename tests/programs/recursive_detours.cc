// Leaves recursive calls by exceptions and longjmp, where the innermost call of the function that is
// resumed is not the right one.
#include <setjmp.h>

#define FUNCTION extern "C" [[gnu::noipa]]

volatile int sink;
jmp_buf escape;

struct Guard {
  ~Guard() { sink = 0; }
};

FUNCTION void work() {
  for (int i = 0; i < 20; i++) sink = i;
}

FUNCTION void catch_at(int depth, int catcher) {
  if (depth == 0) throw depth;
  if (depth == catcher) {
    try {
      catch_at(depth - 1, catcher);
    } catch (int) {
      work();
    }
  } else if (depth % 3 == 0) {
    const Guard guard;
    catch_at(depth - 1, catcher);
  } else {
    catch_at(depth - 1, catcher);
  }
  work();
  sink = depth;
}

FUNCTION void jump_to(int depth, int setter) {
  if (depth == 0) longjmp(escape, 1);
  if (depth != setter || setjmp(escape) == 0) jump_to(depth - 1, setter);
  work();
  sink = depth;
}

int main() {
  for (int level = 2; level < 8; level += 2) {
    catch_at(8, level);
    jump_to(8, level);
  }
}
