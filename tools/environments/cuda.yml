# The parts of the CUDA toolkit that ./dev gpu needs, for a machine that has none.
name: lockstep-cuda
channels: [conda-forge]
dependencies:
  - cuda-nvcc-impl=13.0.88
  - cuda-cudart-dev=13.0.96
  - cuda-cudart-static=13.0.96
