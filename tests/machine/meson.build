unit_sources += files('address_space_test.cc')
unit_uses += machine
