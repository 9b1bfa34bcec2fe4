#!/bin/sh
# Installs Rackwright from this bundle into a new virtual environment. Needs neither pip nor a network.
set -eu
if [ $# != 1 ] || [ "${1#-}" != "$1" ]; then
    echo "Usage: sh $0 DIR    (with PYTHON set, if it is not python3)" >&2
    exit 2
fi
bundle=$(dirname "$0")
if ! (cd "$bundle" && grep '  wheels/' SHA256SUMS | sha256sum --check --quiet); then
    echo "The bundle in $bundle is damaged. Copy it again." >&2
    exit 1
fi
"${PYTHON:-python3}" -m venv --without-pip "$1"
for pip in "$bundle"/wheels/pip-*.whl; do
    if "$1/bin/python" "$pip/pip" --isolated install --quiet --force-reinstall --no-index \
        --find-links "$bundle/wheels" rackwright; then
        echo "Installed. Run: . $1/bin/activate"
        exit
    fi
done
echo "The wheels are for the control host's system. Install there, or on a machine like it." >&2
exit 1
