# Removes the platform. Workloads go first, while kubectl still has access and the controllers still
# run: a load balancer whose Service outlives the cluster is left behind, and blocks the VPC's removal.
# The state bucket stays.
- name: Tear the platform down
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/aws:
      region: "{{ aws_region }}"
  tasks:
    - name: Look for the cluster
      converge.aws.eks_cluster_info:
        name: "{{ cluster_name }}"
      register: existing

    - name: Remove the workloads
      when: workload_namespaces | length > 0 and 'ACTIVE' in existing.clusters | map(attribute='status')
      block:
        - name: Point the kubeconfig at the cluster
          converge.aws.eks_kubeconfig:
            name: "{{ cluster_name }}"
            path: "{{ kubeconfig }}"

        - name: Delete them, and wait until their load balancers are gone
          ansible.builtin.command:
            argv:
              - kubectl
              - --kubeconfig={{ kubeconfig }}
              - --context={{ existing.clusters[0].arn }}
              - --namespace={{ item }}
              - delete
              - ingresses,services,deployments,statefulsets
              - --all
              - --wait
          loop: "{{ workload_namespaces }}"
          register: deletion
          changed_when: "'deleted' in deletion.stdout"

    - name: Delete the nodes, the Fargate profiles and the cluster, with access the last to go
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
