commands = static_library(
  'commands',
  'binaries.cc',
  'completion.cc',
  'dispatch.cc',
  'options.cc',
  'reports.cc',
  'run.cc',
  'script.cc',
  cpp_args: '-DPTSCRIPT_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [print, report, dependency('boost', modules: 'program_options', static: true)],
)

ptscript = executable('ptscript', 'main.cc', link_with: commands, dependencies: [print, report], install: true)

executable('ptscript-perf', 'perf.cc', link_with: commands, dependencies: [print, report], install: true)

subdir('completions')
