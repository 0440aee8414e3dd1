unit_sources += files('print_test.cc', 'recording_test.cc', '../sim/host.cc', '../sim/perf_file.cc')
unit_uses += [recording, print_records]
