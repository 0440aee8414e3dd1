project('zydis', 'c', version: '4.0.0', license: 'MIT', default_options: ['warning_level=0', 'werror=false'])

zycore = dependency('zycore')
include = include_directories('include', is_system: true)
static = '-DZYDIS_STATIC_BUILD'
zydis_dep = declare_dependency(
  link_with: static_library(
    'zydis',
    'src/Decoder.c',
    'src/DecoderData.c',
    'src/Disassembler.c',
    'src/Encoder.c',
    'src/EncoderData.c',
    'src/Formatter.c',
    'src/FormatterATT.c',
    'src/FormatterBase.c',
    'src/FormatterBuffer.c',
    'src/FormatterIntel.c',
    'src/MetaInfo.c',
    'src/Mnemonic.c',
    'src/Register.c',
    'src/Segment.c',
    'src/SharedData.c',
    'src/String.c',
    'src/Utils.c',
    'src/Zydis.c',
    include_directories: [include, 'src'],
    c_args: static,
    dependencies: zycore,
  ),
  include_directories: include,
  compile_args: static,
  dependencies: zycore,
)
