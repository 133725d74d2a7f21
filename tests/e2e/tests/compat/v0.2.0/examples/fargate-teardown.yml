# Removes all that fargate.yml made, and what the cluster's workloads leave in the VPC. The next task,
# or the next tool, can delete the VPC at once.
- name: Tear the Fargate-only cluster down
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/aws:
      region: "{{ aws_region }}"
  tasks:
    # This comes first because only the cluster knows which provider is its own.
    - name: Delete the OIDC provider
      converge.aws.eks_oidc_provider:
        cluster_name: "{{ fargate_cluster }}"
        state: absent

    - name: Delete the profile and the cluster
      converge.aws.eks_cluster:
        name: "{{ fargate_cluster }}"
        state: absent
        cascade: true
        wait: true
      register: deletion

    - name: Delete its load balancers, network interfaces and security groups
      converge.aws.eks_leftovers:
        cluster_name: "{{ fargate_cluster }}"
        vpc_id: "{{ vpc_id }}"
        state: absent

    - name: Delete the roles
      converge.aws.eks_iam_role:
        name: "{{ fargate_cluster }}-{{ item.key }}"
        purpose: "{{ item.value }}"
        cluster_name: "{{ fargate_cluster }}"
        state: absent
      loop: "{{ {'app': 'irsa', 'fargate': 'fargate', 'cluster': 'cluster'} | dict2items }}"
      # A role that is in use is refused, and check mode has left the cluster standing.
      when: not (ansible_check_mode and deletion is changed)

    - name: Remove the cluster from the kubeconfig
      converge.aws.eks_kubeconfig:
        name: "{{ fargate_cluster }}"
        path: "{{ kubeconfig }}"
        state: absent
