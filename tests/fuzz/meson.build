executable(
  'fuzz',
  'commands.cc',
  'harness.cc',
  'parsers.cc',
  'targets.cc',
  include_directories: '../../cmd',
  link_with: commands,
  dependencies: [print, report],
  # Other builds know these sources too, so that lint does.
  link_args: '-fsanitize=fuzzer',
  build_by_default: get_option('fuzz'),
)
