# Takes the control plane, the node groups and the add-ons to `upgrade_version`, one minor version at a
# time. With --check it lists every step, or says what stands in the way.
#   ansible-playbook upgrade.yml -e upgrade_version=1.MINOR --check --diff
# Without that variable, it brings the node groups and the add-ons up to the control plane.
- name: Upgrade the platform
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/aws:
      region: "{{ aws_region }}"
  tasks:
    - name: Upgrade the cluster and all that it runs
      converge.aws.eks_upgrade:
        name: "{{ cluster_name }}"
        version: "{{ upgrade_version | default(omit) }}"
