# What ./dev package runs, besides the build environment's CMake, binutils and patchelf.
name: lockstep-package
channels: [conda-forge]
dependencies:
  - python=3.13
  - pip
