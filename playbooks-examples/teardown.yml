# Removes the platform. `cascade` first deletes the Ingresses and LoadBalancer Services, while their
# controllers still run: a load balancer that outlives its cluster blocks the VPC's removal.
# The state bucket stays. On a cluster with deletion protection it fails, with nothing removed.
- name: Tear the platform down
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/aws:
      region: "{{ aws_region }}"
  tasks:
    - name: Delete the load balancers, the nodes, the Fargate profiles and the cluster, with access the last to go
      converge.aws.eks_cluster:
        name: "{{ cluster_name }}"
        state: absent
        cascade: true
        wait: true

    - name: Remove the cluster from the kubeconfig
      converge.aws.eks_kubeconfig:
        name: "{{ cluster_name }}"
        path: "{{ kubeconfig }}"
        state: absent
