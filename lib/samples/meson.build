samples_uses = [calls]
samples = declare_dependency(
  link_with: static_library(
    'samples',
    'catalog.cc',
    'itrace.cc',
    'merger.cc',
    'missing_files.cc',
    'recorded.cc',
    'sampler.cc',
    'selection.cc',
    'sequencer.cc',
    'session.cc',
    'synthesizer.cc',
    'time_ranges.cc',
    dependencies: samples_uses,
  ),
  dependencies: samples_uses,
)
