# shellcheck shell=bash
# What the shell scripts share. PTSCRIPT_BUILD names a build folder other than build/.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=$(realpath -m "${PTSCRIPT_BUILD:-$root/build}")
# shellcheck disable=SC2034
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ptscript
# A unity build names its files by their whole paths, which would keep two checkouts from sharing ccache's answers.
export CCACHE_BASEDIR=$root

need() { "$root/scripts/install-packages" "$@"; }

# Sets the build folder up, unless it is already.
configure() {
  need build
  [[ -e $build/build.ninja ]] || meson setup "$build" "$root" >&2
}

# Builds these targets.
compile() {
  configure
  ninja -C "$build" "$@" >&2
}

# compile_sanitized SANITIZERS TARGET... builds in a folder that it names in $sanitized. Run the programs under
# `setarch -R`: the run-times do not know the address spaces of kernels that randomize more bits.
compile_sanitized() {
  need build simulate test
  sanitized=$build-${1//,/-}
  local setup=(meson setup "$sanitized" "$root" -Db_sanitize="$1" -Doptimization=1)
  # This one build serves for fuzzing too, and shows that Clang has no warnings.
  [[ $1 != *address* ]] || setup=(env CXX="ccache clang++-22 $(gcc_library)" "${setup[@]}" -Dfuzz=true -Db_lundef=false -Dwerror=true)
  [[ -e $sanitized/build.ninja ]] || "${setup[@]}" >&2
  ninja -C "$sanitized" "${@:2}" >&2
  # An abort cannot be taken for one of our exit statuses.
  export {A,T,UB}SAN_OPTIONS=abort_on_error=1:halt_on_error=1:print_stacktrace=1
}

# The option that gives Clang the C++ library of the usual compiler.
gcc_library() { echo "--gcc-install-dir=$(dirname "$(c++ -print-libgcc-file-name)")"; }

ptsim() { "$build/tests/sim/ptsim" "$@"; }

# The simulator's option to trace only the main function of a position-independent program.
filter_on_main() { nm -S "$1" | awk -v file="$1" '$4 == "main" {print "--filter=0x" $1 "/0x" $2 "@" file}'; }
