# Shared by the install scripts.

# Asks the product, so that set-up and the program that needs the server cannot disagree about what will do.
require_program() {
    .venv/bin/python - "$1" <<'PYTHON'
import sys

from coordinator.local import programs
from shardboard.errors import ShardboardError

try:
    getattr(programs, sys.argv[1])()
except ShardboardError as error:
    sys.exit(str(error))
PYTHON
}

has() { command -v "$1" >/dev/null; }

as_root() {
    if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

# Takes the package's name in Homebrew, apt and dnf.
install_system_package() {
    if has brew; then
        echo "Installing the system package $1 with Homebrew"
        brew install "$1"
    elif has apt-get; then
        echo "Installing the system package $2 with apt-get (needs root; it may start a service)"
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes "$2"
    elif has dnf; then
        echo "Installing the system package $3 with dnf (needs root)"
        as_root dnf install --assumeyes "$3"
    fi
}
