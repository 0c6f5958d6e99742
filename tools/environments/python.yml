# Runs the command-line tests and the benchmark driver.
name: lockstep-python
channels: [conda-forge]
dependencies:
  - python=3.13
  - pip
  - numpy=2.5.4
  - pyarrow=25.0.0
  - pytest=9.1.1
  - safetensors=0.7.0
  - pillow=12.3.0
  - seaweedfs=4.18
  - pip: [tokenizers==0.23.3]
