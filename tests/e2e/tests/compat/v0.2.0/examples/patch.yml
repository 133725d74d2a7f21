# Rolls each node group to the newest AMI for its Kubernetes version. One that has it is left alone,
# so this can run on a schedule.
- name: Patch the nodes
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/aws:
      region: "{{ aws_region }}"
  tasks:
    - name: List the node groups
      converge.aws.eks_cluster_info:
        name: "{{ cluster_name }}"
        include: nodegroups
      register: existing

    - name: Roll those that run one of EKS's AMIs, one group at a time
      converge.aws.eks_nodegroup:
        cluster_name: "{{ cluster_name }}"
        name: "{{ item.nodegroup_name }}"
        release_version: latest
        wait: true
      loop: "{{ existing.clusters | map(attribute='nodegroups') | flatten }}"
      loop_control:
        label: "{{ item.nodegroup_name }}"
      when: item.ami_type != 'CUSTOM'
