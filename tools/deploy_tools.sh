# shellcheck shell=bash
# Fetches what the tests in tests/deploy run. Source tools/environments.sh first.

# conda-forge's Prometheus has no promtool. Unpacking Debian's needs no root and starts no service.
unpack_prometheus() (
  mkdir -p "$1/apt/partial" && cd "$1" || return 1
  local apt=(apt-get)
  # The machine's own lists may be absent or stale.
  if ! apt-get download prometheus; then
    apt+=(-o "Dir::State::lists=$1/apt" -o "Dir::Cache=$1/apt")
    "${apt[@]}" update && "${apt[@]}" download prometheus || return 1
  fi
  dpkg -x prometheus_*.deb . || return 1
  # Since Debian 13 it is a package of its own.
  if [[ ! -e usr/bin/promtool ]]; then
    "${apt[@]}" download promtool && dpkg -x promtool_*.deb . || return 1
  fi
  rm -r ./*.deb apt
)

# Exports the folders of the programs. Without Debian's packages, the tests of the alerts look on PATH.
export_deploy_tools() {
  local kubernetes prometheus
  kubernetes=$(conda_environment deploy tools/environments/deploy.yml) || return 1
  export LOCKSTEP_TEST_TOOLS=$kubernetes/bin
  if command -v apt-get >/dev/null && prometheus=$(cached prometheus debian unpack_prometheus); then
    LOCKSTEP_TEST_TOOLS+=:$prometheus/usr/bin
  fi
  # So that no test's deadline has to cover the download.
  conda_environment package tools/environments/package.yml >/dev/null
}
