trace_uses = [code, machine, libipt]
trace = declare_dependency(
  link_with: static_library(
    'trace',
    'block_finder.cc',
    'clock.cc',
    'config.cc',
    'decoder.cc',
    'lookahead.cc',
    'packet.cc',
    'packet_reader.cc',
    'stream.cc',
    'thread_tracker.cc',
    'trace.cc',
    'walker.cc',
    'walker_code.cc',
    'walker_events.cc',
    'walker_steps.cc',
    'walker_sync.cc',
    'walker_ticks.cc',
    # Without it a prefetch for writing is compiled as one for reading.
    cpp_args: cxx.get_supported_arguments('-mprfchw'),
    dependencies: trace_uses,
  ),
  dependencies: trace_uses,
)
