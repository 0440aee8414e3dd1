catch2 = dependency('catch2', version: ['>= 2.13', '< 3'])

# Each folder adds its sources and what they need; all link into one program.
unit_sources = files('main.cc')
unit_uses = [catch2]

subdir('base')

subdir('recording')

subdir('binary')

subdir('code')

subdir('machine')

subdir('trace')

subdir('samples')

test(
  'unit',
  executable('unit', unit_sources, dependencies: unit_uses, override_options: ['optimization=0']),
  timeout: 600,
)

subdir('sim')

subdir('fuzz')
