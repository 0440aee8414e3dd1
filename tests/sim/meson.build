# QEMU loads the plugin, and has no sanitizer's runtime.
sim_capture = static_library(
  'capture',
  'capture.cc',
  'elf_file.cc',
  include_directories: lib_include,
  dependencies: [fmt, libelf, libdw],
  override_options: ['b_sanitize=none'],
)
ptsim_plugin = shared_module(
  'ptsim-plugin',
  'qemu_plugin.cc',
  name_prefix: '',
  link_with: sim_capture,
  dependencies: threads,
  override_options: ['b_sanitize=none'],
)

ptsim = executable(
  'ptsim',
  'arguments.cc',
  'assembler.cc',
  'host.cc',
  'libipt_walk.cc',
  'machine.cc',
  'main.cc',
  'packet_statements.cc',
  'packet_writer.cc',
  'perf_file.cc',
  'recorder.cc',
  'scenario.cc',
  'sched_switch.cc',
  'setup.cc',
  'trace_unit.cc',
  'true_flow.cc',
  'workload.cc',
  link_with: sim_capture,
  dependencies: [base, libipt, zstd, zydis],
)
alias_target('simulator', ptsim, ptsim_plugin)
