# Moves the node group `al2_nodegroup` from Amazon Linux 2, which ends at Kubernetes 1.32, to AL2023.
# A stand-in group runs the pods meanwhile. Sizes, labels, taints and tags carry over, and so does a
# launch template: give another if its user data calls AL2's bootstrap.sh. If the run is cut short,
# run it again.
- name: Move a node group to AL2023
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/aws:
      region: "{{ aws_region }}"
  tasks:
    - name: Replace the group, with nodes running throughout
      converge.aws.eks_nodegroup:
        cluster_name: "{{ cluster_name }}"
        name: "{{ al2_nodegroup }}"
        node_role: "{{ node_role }}"
        subnets: "{{ private_subnets }}"
        # For AL2_x86_64_GPU take AL2023_x86_64_NVIDIA or _NEURON, since this one has no drivers.
        # For AL2_ARM_64 take AL2023_ARM_64_STANDARD.
        ami_type: AL2023_x86_64_STANDARD
        replace: true
        replace_strategy: stand_in
