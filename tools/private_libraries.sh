#!/usr/bin/env bash
# usage: private_libraries.sh ENVIRONMENT FOLDER BINARY...
#
# Gives the binaries their own copies, in FOLDER, of the libraries that they load from the conda
# ENVIRONMENT, and renames those libraries and all their symbols.
#
# liblockstep is loaded into processes that have other builds of Arrow, Protobuf, OpenSSL and
# libstdc++. The loader keeps one library of each name, and binds a symbol to its first definition
# in the process, so without new names the two sets would be mixed up.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C
unset LD_LIBRARY_PATH
environment=$(realpath "$1")
mkdir -p "$2"
folder=$(realpath "$2")
shift 2
tools=("$environment"/bin/*-conda-*-strip)
binutils=${tools[0]%strip}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

private_name() { echo "${1/.so/-lockstep.so}"; }

# symbols OPTION FILE...: the names of their dynamic symbols, without those of versions.
symbols() {
  "${binutils}nm" --dynamic --without-symbol-versions --format=posix "$@" |
    awk 'NF > 1 && $2 != "A" { print $1 }' | sort -u
}

# relink FILE SEARCH_PATH: has it use the new names.
relink() {
  local needed changes=()
  for needed in $(patchelf --print-needed "$1"); do
    if [[ -e $folder/$(private_name "$needed") ]]; then
      changes+=(--replace-needed "$needed" "$(private_name "$needed")")
    fi
  done
  symbols "$1" | comm -12 - "$folder/.symbols" | sed 's/.*/& &.lockstep/' >"$scratch/renames"
  if [[ -s $scratch/renames ]]; then patchelf --rename-dynamic-symbols "$scratch/renames" "$1"; fi
  # Unlike RUNPATH, RPATH comes before the LD_LIBRARY_PATH that many notebooks set.
  patchelf "${changes[@]}" --force-rpath --set-rpath "$2" "$1"
}

patchelf() { "$environment/bin/patchelf" "$@"; }

names=() sources=() system=()
while read -r name source; do
  source=$(realpath "$source")
  if [[ $source == "$environment"/* ]]; then
    names+=("$name") sources+=("$source")
  else
    system+=("$source")
  fi
done < <(ldd "$@" | awk '$2 == "=>" && !seen[$1]++ { print $1, $3 }' | sort)

# The copies serve the next build too.
versions=$(stat --format='%n %s %Y' "${sources[@]}" "${BASH_SOURCE[0]}")
if [[ $(cat "$folder/.sources" 2>/dev/null) != "$versions" ]]; then
  rm -f "$folder"/.sources "$folder"/*.so*
  # A process must have only one unwinder. So those symbols keep their names, and come from the
  # libgcc_s that the process has already, or else from a plain copy.
  comm -23 <(symbols --defined-only "${sources[@]}") <(symbols --defined-only "${system[@]}") |
    grep -Ev '^(_Unwind_|__(de)?register_frame)' >"$folder/.symbols"
  "${binutils}strip" --strip-unneeded "$environment/lib/libgcc_s.so.1" -o "$folder/libgcc_s.so.1"
  for i in "${!names[@]}"; do
    "${binutils}strip" --strip-unneeded "${sources[i]}" -o "$folder/$(private_name "${names[i]}")"
  done
  for library in "$folder"/*-lockstep.so*; do
    patchelf --set-soname "${library##*/}" "$library"
    relink "$library" "\$ORIGIN"
  done
  echo "$versions" >"$folder/.sources"
fi

for binary in "$@"; do
  relink "$binary" "\$ORIGIN/$(realpath --relative-to="$(dirname "$binary")" "$folder")"
  patchelf --add-needed libgcc_s.so.1 "$binary"
done
