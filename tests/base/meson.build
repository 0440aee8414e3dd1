unit_sources += files('base_test.cc')
unit_uses += base
