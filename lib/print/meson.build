print_uses = [samples, print_records]
print = declare_dependency(
  link_with: static_library(
    'print',
    'branch_stack.cc',
    'callchain.cc',
    'columns.cc',
    'dialect.cc',
    'field_table.cc',
    'fields.cc',
    'flags.cc',
    'layout.cc',
    'page.cc',
    'places.cc',
    'prefix.cc',
    'press.cc',
    'printer.cc',
    'script.cc',
    'synth.cc',
    dependencies: print_uses,
  ),
  dependencies: print_uses,
)
