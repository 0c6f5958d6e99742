name: lockstep-lint
channels: [conda-forge]
dependencies:
  - clang-tools=22.1.0
  - clang-22=22.1.0  # For the compiler headers that clang-tidy needs.
  - shellcheck=0.11.0
  - ruff=0.16.9
  - mypy=2.3.0
  - python>=3.11
