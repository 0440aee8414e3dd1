unit_sources += files('unmerger_test.cc')
unit_uses += samples
