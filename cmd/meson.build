program_options = dependency('boost', modules: 'program_options')

ptscript = executable(
  'ptscript',
  'main.cc',
  'options.cc',
  'script.cc',
  cpp_args: '-DPTSCRIPT_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [print, program_options],
  install: true,
)
