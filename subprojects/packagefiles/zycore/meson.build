project('zycore', 'c', version: '1.4.1', license: 'MIT', default_options: ['warning_level=0', 'werror=false'])

# Only the parts that Zydis uses.
include = include_directories('include', is_system: true)
static = '-DZYCORE_STATIC_BUILD'
zycore_dep = declare_dependency(
  link_with: static_library(
    'zycore',
    'src/Allocator.c',
    'src/Format.c',
    'src/String.c',
    'src/Vector.c',
    include_directories: include,
    c_args: static,
  ),
  include_directories: include,
  compile_args: static,
)
