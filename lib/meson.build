# One library for each layer, earliest first. A layer includes only those above it here.
lib_include = include_directories('.')

subdir('base')

subdir('recording')

subdir('binary')

subdir('code')

subdir('machine')

subdir('trace')

subdir('calls')

subdir('unwind')

subdir('samples')

subdir('print/records')
subdir('print')

subdir('report')
