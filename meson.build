project(
  'ptscript',
  'cpp',
  version: '0.3.1',
  license: 'MIT',
  meson_version: '>= 1.0',
  # Most of a build goes to the headers, so files are compiled several at once. Their own names must not clash.
  default_options: ['buildtype=release', 'warning_level=2', 'unity=on', 'unity_size=14'],
)

cxx = meson.get_compiler('cpp')
if not cxx.version().version_compare(cxx.get_id() == 'clang' ? '>= 22' : '>= 16')
  error('ptscript needs GCC 16, or Clang 22 with its library; this is', cxx.get_id(), cxx.version())
endif
# The cpp_std of Debian 12's Meson ends at C++20.
add_project_arguments('-std=c++23', language: 'cpp')
# GCC takes each file of a unity build for a header, whose types should not be local ones.
if cxx.get_id() == 'gcc'
  add_project_arguments('-Wno-subobject-linkage', language: 'cpp')
endif
# Designated initializers leave members at their defaults on purpose.
add_project_arguments('-Wno-missing-field-initializers', language: 'cpp')
# Otherwise position-independent code keeps GCC from inlining any function that is not static.
add_project_arguments('-fno-semantic-interposition', language: 'cpp')

# The sanitizers' run-time is not ready when the loader chooses among versions of a function.
if get_option('b_sanitize') != 'none'
  add_project_arguments('-DPTSCRIPT_SANITIZED', language: 'cpp')
endif
if get_option('fuzz')
  # A finding ends the run, and names its line.
  add_project_arguments('-fno-sanitize-recover=all', '-g1', language: 'cpp')
  # These assertions see an index that is past a span's end but still inside its buffer.
  add_project_arguments('-D_GLIBCXX_ASSERTIONS', '-fsanitize=fuzzer-no-link', language: 'cpp')
endif

fmt = dependency('fmt')
# Since 12, fmt/core.h may have fmt::format only on request. Before 11, fmt/format.h takes far longer to compile.
if fmt.version().version_compare('>= 12')
  add_project_arguments('-DFMT_DEPRECATED_HEAVY_CORE', language: 'cpp')
endif
threads = dependency('threads')
libipt = cxx.find_library('ipt', has_headers: 'intel-pt.h')
libelf = dependency('libelf')
libdw = dependency('libdw')
# Before 1.0 it returned errors as pointers that are not null.
libbpf = dependency('libbpf', version: '>= 1.0')
zstd = dependency('libzstd')
# Zydis installs no pkg-config file, so Meson cannot choose between the system's and the wrap by itself.
zydis = cxx.find_library('Zydis', has_headers: 'Zydis/Zydis.h', required: false)
if not zydis.found() or 'zydis' in get_option('force_fallback_for')
  zydis = dependency('zydis', version: '>= 4')
endif

subdir('lib')
subdir('cmd')
subdir('man')
if get_option('tests')
  subdir('tests')
endif
