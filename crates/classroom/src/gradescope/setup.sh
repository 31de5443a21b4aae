#!/usr/bin/env bash
# Gradescope runs this once, with the network, as it builds the autograder's image.
set -euo pipefail
root=${AUTOGRADER_ROOT:-/autograder}

if command -v apt-get >/dev/null; then
  compiler=g++
  install_packages() {
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"
  }
else
  compiler=gcc-c++
  install_packages() { dnf install -y "$@"; }
fi

packages=()
command -v g++ >/dev/null || packages+=("$compiler")
python3 -m pip --version >/dev/null 2>&1 || packages+=(python3-pip)
[[ -d /usr/share/zoneinfo ]] || packages+=(tzdata)
if grep -q '^dcgm-' "$root/source/assignment.toml" && ! command -v promtool >/dev/null; then
  packages+=(prometheus)
fi
if compgen -G "$root/source/own/*/reference.py" >/dev/null && ! python3 -c "import numpy" 2>/dev/null; then
  packages+=(python3-numpy)
fi
if ((${#packages[@]})); then
  install_packages "${packages[@]}"
fi

# Checks run as nobody, who needs the program and the compiler, and must not see the assignment.
install -D -m 755 "$root/source/warpcamp" "$root/tools/warpcamp"
if ! "$root/tools/warpcamp" --version; then
  echo "This warpcamp does not run here. Choose a newer base image, or export with --program." >&2
  exit 1
fi
WARPCAMP_CACHE=$root/tools/cache "$root/tools/warpcamp" setup
if grep -qE '^(triton-|torch-|capstone-torch)' "$root/source/assignment.toml"; then
  WARPCAMP_CACHE=$root/tools/cache "$root/tools/warpcamp" setup --python
fi
chmod -R a+rX "$root/tools"
chmod 700 "$root/source"
