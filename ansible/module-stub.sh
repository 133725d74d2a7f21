#!/bin/sh
# Packaged as plugins/modules/NAME for each module, so that Ansible finds the name and its
# documentation. Where a task runs from a copy of the binary, the action plugin uploads that, and has
# Ansible start it with this script. This word makes Ansible pass the arguments as a file: WANT_JSON
[ -z "$CONVERGE_LAUNCH_COPY" ] || exec "$CONVERGE_LAUNCH_COPY" "$CONVERGE_LAUNCH_MODULE" "$1"
echo '{"failed": true, "msg": "A converge.aws module must be called as a task, so that its action plugin can choose the binary."}'
exit 1
