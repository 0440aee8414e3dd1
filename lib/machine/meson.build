machine_uses = [binary, recording]
machine = declare_dependency(
  link_with: static_library(
    'machine',
    'address_space.cc',
    'bpf_code.cc',
    'machine.cc',
    'replay.cc',
    dependencies: machine_uses,
  ),
  dependencies: machine_uses,
)
