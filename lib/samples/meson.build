samples_uses = [calls, unwind]
samples = declare_dependency(
  link_with: static_library(
    'samples',
    'callchains.cc',
    'catalog.cc',
    'itrace.cc',
    'lbr_stitcher.cc',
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
