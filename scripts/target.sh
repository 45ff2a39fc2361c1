# shellcheck shell=bash
# Sets `target` to $1, or else to this machine's target, and makes cargo build static programs for it.

host=$(rustc -vV | sed -n 's/^host: //p')
target=${1:-$host}

# Static, because clusters run C libraries that are older than any build machine's.
# With --target, cargo keeps the flag away from procedural macros, which cannot be static.
[[ ${RUSTFLAGS:-} == *+crt-static* ]] || export RUSTFLAGS="${RUSTFLAGS:-} -Ctarget-feature=+crt-static"

linker=CARGO_TARGET_$(tr a-z- A-Z_ <<<"$target")_LINKER
if [[ ${target%%-*} != "${host%%-*}" && ! ${!linker:-} ]]; then
  export "$linker=${target/-unknown/}-gcc"
fi
