print_records_uses = [recording, trace]
print_records = declare_dependency(
  link_with: static_library(
    'print_records',
    'attr_text.cc',
    'header.cc',
    'pt_packets.cc',
    'raw_dump.cc',
    'sample_dump.cc',
    'side_band.cc',
    'spelling.cc',
    dependencies: print_records_uses,
  ),
  dependencies: print_records_uses,
)
