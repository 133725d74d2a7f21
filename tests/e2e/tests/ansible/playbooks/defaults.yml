# Each task makes one DescribeCluster call, whose region shows which default won.
- hosts: localhost
  gather_facts: false
  vars:
    home_region: eu-west-1
    northern: {region: eu-north-1}
  module_defaults:
    group/aws:
      region: "{{ home_region }}"
      profile: "{{ omit }}"
  tasks:
    - name: The group, templated
      converge.aws.eks_cluster: {name: prod}

    - name: The group, through an alias
      converge.aws.aws_eks_cluster: {name: prod}

    - name: The collection's own group wins
      converge.aws.eks_cluster: {name: prod}
      module_defaults:
        group/converge.aws.aws: {region: eu-west-2}

    - name: A module's defaults win, and reach no other module
      module_defaults:
        converge.aws.eks_cluster: {region: eu-west-3}
      block:
        - converge.aws.eks_cluster: {name: prod}
        - converge.aws.eks_cluster_info: {name: prod}

    - name: An inner group wins, given as one variable
      converge.aws.eks_cluster: {name: prod}
      module_defaults:
        group/aws: "{{ northern }}"

    - name: The task's argument wins
      converge.aws.eks_cluster: {name: prod, region: us-east-1}
