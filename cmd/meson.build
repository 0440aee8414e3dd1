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

# The package must run on a Debian whose own C++ library is older than the compiler's.
runtime = get_option('b_sanitize') == 'none' ? ['-static-libstdc++'] : []
program = {'link_with': commands, 'link_args': runtime, 'dependencies': [print, report], 'install': true}

ptscript = executable('ptscript', 'main.cc', kwargs: program)

executable('ptscript-perf', 'perf.cc', kwargs: program)

subdir('completions')
