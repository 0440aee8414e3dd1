base_uses = [fmt, threads, dependency('boost')]
base = declare_dependency(
  link_with: static_library(
    'base',
    'arena.cc',
    'file.cc',
    'messages.cc',
    'output.cc',
    'progress.cc',
    'real_perf.cc',
    'stdout_capture.cc',
    'words.cc',
    'workers.cc',
    include_directories: lib_include,
    dependencies: base_uses,
  ),
  include_directories: lib_include,
  dependencies: base_uses,
)
