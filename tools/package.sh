#!/usr/bin/env bash
# Gathers the programs and their libraries into a folder that runs anywhere, and makes a tarball
# and a wheel of it. docs/deploying.md says more.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=tools/environments.sh
source tools/environments.sh

tools=$(conda_environment package tools/environments/package.yml)
PATH=$PATH:$tools/bin PYTHONPATH=tools exec "$tools/bin/python" -m package "$@"
