#pragma once

#include <string>

#include "binary/demangle.h"

namespace ptscript::binary {

enum class SymfsLayout : uint8_t {
  hierarchy,  // /usr/lib/libc.so.6 is SYMFS/usr/lib/libc.so.6
  flat,       // /usr/lib/libc.so.6 is SYMFS/libc.so.6
};

// Where to look for files, and how to spell their names. An empty string means "not given".
struct Options {
  std::string symfs;
  SymfsLayout symfs_layout = SymfsLayout::hierarchy;
  std::string build_id_dir;  // perf's cache; by default ~/.debug, or SYMFS/.debug
  std::string vmlinux;
  std::string kallsyms;
  std::string kcore_dir;  // with the kcore, kallsyms and modules that `perf record --kcore` copied
  Demangling demangling = Demangling::with_parameters;
  bool demangle_kernel = false;

  // From the recording's header. They tell whether this machine is the recorded one.
  std::string hostname;
  std::string kernel_release;
  int64_t written = 0;  // no earlier than the recording ended, as File::modified tells it; 0 if unknown
};

}  // namespace ptscript::binary
