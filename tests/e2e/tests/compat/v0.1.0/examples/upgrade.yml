# Takes the platform of platform.yml to `upgrade_version`. See the plan first with --check --diff.
- name: Upgrade the platform
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/aws:
      region: "{{ aws_region }}"
  tasks:
    - name: Upgrade the control plane, one minor version at a time
      converge.aws.eks_cluster:
        name: "{{ cluster_name }}"
        version: "{{ upgrade_version }}"
        wait: true

    - name: Move the add-ons to that version's defaults
      converge.aws.eks_addon:
        cluster_name: "{{ cluster_name }}"
        name: "{{ item }}"
        version: default
        resolve_conflicts: PRESERVE
        wait: true
      loop: [coredns, eks-pod-identity-agent]

    - name: Replace the nodes
      converge.aws.eks_nodegroup:
        cluster_name: "{{ cluster_name }}"
        name: system
        version: "{{ upgrade_version }}"
        wait: true
