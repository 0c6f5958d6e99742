name: lockstep-lint
channels: [conda-forge]
dependencies:
  - clang-tools=22.1.0
  - clang-22=22.1.0  # For the compiler headers that clang-tidy needs.
  - shellcheck=0.11.0
  - ruff=0.16.9
  - mypy=2.3.0
  - python=3.11
  - pip
  # The types that mypy checks the Python package against.
  - pip:
      - grpcio-tools==1.76.0
      - hatchling==1.32.4
      - numpy==2.3.5
      - safetensors==0.7.0
      - types-grpcio==1.83.0.20260730
      - types-protobuf==7.35.1.20260906
      - types-pyyaml==6.0.12.20250915
      - types-tqdm==4.70.0.20260906
