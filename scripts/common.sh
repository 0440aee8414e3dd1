# shellcheck shell=bash
# What the shell scripts share. PTSCRIPT_BUILD names a build folder other than build/.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=$(realpath -m "${PTSCRIPT_BUILD:-$root/build}")
# shellcheck disable=SC2034
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ptscript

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

ptsim() { "$build/tests/sim/ptsim" "$@"; }

# The simulator's option to trace only the main function of a position-independent program.
filter_on_main() { nm -S "$1" | awk -v file="$1" '$4 == "main" {print "--filter=0x" $1 "/0x" $2 "@" file}'; }
