#!/usr/bin/env bash
# Compiles the CUDA back end, and makes the folder that tests it on any Linux
# machine with an NVIDIA driver. docs/gpu.md says more.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=tools/environments.sh
source tools/environments.sh

BUILD=build-cuda
FOLDER=$BUILD/gpu-check

usage() {
  cat <<EOF
usage: ./dev gpu [COMMAND]

  (none)          make $FOLDER, which can be copied to a machine with a GPU
  run [OPTIONS]   make that folder, and run its tests here (takes --help)
  compile         only compile the kernels and their tests, for one architecture

\$CUDAARCHS chooses the architectures, as in 90-real. A machine without the CUDA 13
toolkit gets one from conda-forge.
EOF
}

# Prints the path of an nvcc for CUDA 13 or later: the machine's, or else conda-forge's.
find_nvcc() {
  local nvcc toolkit
  for nvcc in ${CUDAToolkit_ROOT:+"$CUDAToolkit_ROOT/bin/nvcc"} nvcc /usr/local/cuda/bin/nvcc; do
    if [[ $("$nvcc" --version 2>/dev/null) =~ release\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 13)); then
      command -v "$nvcc"
      return
    fi
  done
  toolkit=$(conda_environment cuda tools/environments/cuda.yml)
  echo "$toolkit/bin/nvcc"
}

# The flags are those of ./dev build, so that ccache has most objects already.
build() {
  local environment nvcc stamp
  environment=$(conda_environment build environment.yml)
  nvcc=$(find_nvcc)
  local -x PATH=$environment/bin:$PATH
  local -x CCACHE_DIR=$CACHE/ccache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
  local -x CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  stamp="$environment $nvcc ${CUDAARCHS:-}"
  if [[ $(cat $BUILD/environment 2>/dev/null) != "$stamp" ]]; then
    cmake -S . -B $BUILD --fresh -G Ninja --log-level=WARNING \
      -DLOCKSTEP_CUDA=ON -DCMAKE_CUDA_COMPILER="$nvcc" -DCMAKE_CUDA_COMPILER_LAUNCHER=ccache \
      -DCMAKE_PREFIX_PATH="$environment" -DCMAKE_CXX_COMPILER="$environment/bin/g++" \
      -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_LINKER_TYPE=MOLD -DCMAKE_CXX_FLAGS= \
      -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
    echo "$stamp" >$BUILD/environment
  fi
  cmake --build $BUILD --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@"
}

make_folder() {
  local tools
  build programs gpu_check
  tools=$(conda_environment package tools/environments/package.yml)
  PATH=$PATH:$tools/bin PYTHONPATH=tools "$tools/bin/python" -m package.gpu_folder $BUILD $FOLDER
}

case ${1:-} in
  "")
    make_folder >&2
    echo $FOLDER
    ;;
  run)
    if [[ ${2:-} == --help ]]; then exec python3 tools/package/gpu_run.py --help; fi
    make_folder >&2
    $FOLDER/run "${@:2}"
    ;;
  compile) CUDAARCHS=${CUDAARCHS:-90-real} build gpu_check ;;
  help | -h | --help) usage ;;
  *) usage >&2 && exit 2 ;;
esac
