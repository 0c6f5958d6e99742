#!/usr/bin/env bash
# Builds the GPU's tests and benchmark into a folder that runs on any Linux
# machine with an NVIDIA driver, and runs them. docs/gpu.md says more.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=tools/environments.sh
source tools/environments.sh

BUILD=build-cuda
BUNDLE=$BUILD/gpu-check

usage() {
  cat <<EOF
usage: ./dev gpu COMMAND [OPTIONS]

  build    fill $BUNDLE, which can be copied to a machine with a GPU
  test     build, then run the tests on the GPU (takes GoogleTest's options)
  bench    build, then measure training speed beside the PyTorch of python3
EOF
}

build() {
  local environment stamp
  environment=$(conda_environment build environment.yml)
  local -x PATH=$environment/bin:$PATH
  local -x CCACHE_DIR=$CACHE/ccache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
  local -x CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  stamp="$environment ${CUDAARCHS:-}"
  if [[ $(cat $BUILD/environment 2>/dev/null) != "$stamp" ]]; then
    cmake -S . -B $BUILD --fresh -G Ninja --log-level=WARNING \
      -DLOCKSTEP_CUDA=ON -DLOCKSTEP_MATHS_ONLY=ON \
      -DCMAKE_PREFIX_PATH="$environment" -DCMAKE_CXX_COMPILER="$environment/bin/g++" \
      -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_LINKER_TYPE=MOLD \
      -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
    echo "$stamp" >$BUILD/environment
  fi
  cmake --build $BUILD --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target gpu_check

  # conda-forge has these libraries only as shared ones, so they travel along.
  rm -rf $BUNDLE
  mkdir -p $BUNDLE/lib
  ldd $BUILD/tests/gpu_check | awk -v from="$environment/" 'index($3, from) == 1 { print $3 }' |
    xargs cp --dereference --target-directory $BUNDLE/lib
  cp $BUILD/tests/gpu_check tests/bench/gpu_compare.py $BUNDLE
  "$(g++ -print-prog-name=strip)" $BUNDLE/gpu_check $BUNDLE/lib/*
}

case ${1:-} in
  build)
    build >&2
    echo $BUNDLE
    ;;
  test)
    build >&2
    $BUNDLE/gpu_check "$@"
    ;;
  bench)
    build >&2
    python3 $BUNDLE/gpu_compare.py "${@:2}"
    ;;
  help | -h | --help) usage ;;
  *) usage >&2 && exit 2 ;;
esac
