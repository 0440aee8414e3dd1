#include "commands.h"

int main(int argc, char** argv) {
  return ptscript::cmd::run(ptscript::cmd::dispatch, {argv + 1, argv + argc});
}
