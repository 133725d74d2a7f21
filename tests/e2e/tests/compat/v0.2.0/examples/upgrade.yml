# Takes the control plane, the node groups and the add-ons to `upgrade_version`, one minor version at a
# time. With --check it lists every step, or says what stands in the way.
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
        version: "{{ upgrade_version }}"
