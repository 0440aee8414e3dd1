base_uses = [fmt, threads]
base = declare_dependency(
  link_with: static_library(
    'base',
    'arena.cc',
    'file.cc',
    'messages.cc',
    'output.cc',
    'progress.cc',
    'words.cc',
    'workers.cc',
    include_directories: lib_include,
    dependencies: base_uses,
  ),
  include_directories: lib_include,
  dependencies: base_uses,
)
