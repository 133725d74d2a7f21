#!/bin/sh
# Packaged as plugins/modules/NAME for each module, so that Ansible finds the name and its
# documentation. The action plugin runs the real binary, so this runs only if the plugin was bypassed.
echo '{"failed": true, "msg": "A converge.aws module must be called as a task, so that its action plugin can choose the binary."}'
exit 1
