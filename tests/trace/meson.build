unit_sources += files('packet_test.cc')
unit_uses += trace
