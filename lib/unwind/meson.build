unwind_uses = [machine, libdw]
unwind = declare_dependency(
  link_with: static_library(
    'unwind',
    'abi.cc',
    'entries.cc',
    'expression.cc',
    'row.cc',
    'tables.cc',
    'unwinder.cc',
    dependencies: unwind_uses,
  ),
  dependencies: unwind_uses,
)
