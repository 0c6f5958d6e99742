# What ./dev package runs, besides the build environment's CMake and binutils.
name: lockstep-package
channels: [conda-forge]
dependencies:
  - python=3.13
  - pip
  - patchelf=0.19.2
