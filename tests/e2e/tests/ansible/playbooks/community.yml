# Written for community.aws. It saves what its tasks register in `results_file`.
- hosts: localhost
  gather_facts: false
  vars:
    subnets: [subnet-0a0000000000000a1, subnet-0a0000000000000b1]
  module_defaults:
    group/aws:
      aws_region: eu-west-1
  tasks:
    - community.aws.aws_eks_cluster:
        name: prod
        version: "1.34"
        role_arn: arn:aws:iam::123456789012:role/eks-cluster
        subnets: "{{ subnets }}"
        security_groups: [control-plane, sg-0a000000000000003]
        tags: {team: platform}
        wait: true
      register: cluster

    - community.aws.eks_fargate_profile:
        name: web
        cluster_name: prod
        role_arn: arn:aws:iam::123456789012:role/eks-pods
        subnets: "{{ subnets }}"
        selectors:
          - namespace: web
            labels: {tier: front}
        tags: {team: web, costCenter: "42"}
        wait: true
      register: profile

    - community.aws.eks_nodegroup:
        name: workers
        cluster_name: prod
        node_role: arn:aws:iam::123456789012:role/eks-nodes
        # One, because community.aws fails on a rerun when EKS returns several in another order.
        subnets: "{{ subnets[:1] }}"
        ami_type: BOTTLEROCKET_x86_64
        instance_types: [m5.large]
        disk_size: 40
        capacity_type: SPOT
        scaling_config: {min_size: 1, max_size: 3, desired_size: 2}
        update_config: {max_unavailable: 2}
        labels: {pool: workers}
        taints:
          - {key: spot, value: "true", effect: NO_SCHEDULE}
        tags: {team: platform}
        wait: true
      register: nodegroup

    - copy:
        dest: "{{ results_file }}"
        content: "{{ {'eks_cluster': cluster, 'eks_fargate_profile': profile, 'eks_nodegroup': nodegroup} | to_json }}"
