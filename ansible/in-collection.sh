#!/bin/sh
# Packaged as plugins/modules/__SYSTEM_CPU/converge, beside the compressed binary that it runs.
# Kubeconfigs hold this path, so it must work from release to release.
here=${0%/*}
exec python3 -I "$here/../../plugin_utils/binary.py" "$here" "$@"
