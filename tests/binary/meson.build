unit_sources += files('finding_test.cc', 'naming_test.cc', 'runtime_code_test.cc', 'workshop.cc')
unit_uses += binary
