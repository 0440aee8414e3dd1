project('catch2', 'cpp', version: '2.13.10', license: 'BSL-1.0')

catch2_dep = declare_dependency(include_directories: include_directories('single_include', is_system: true))
