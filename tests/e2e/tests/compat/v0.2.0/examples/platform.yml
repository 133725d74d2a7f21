# From an account with a network and roles to a working kubectl, with no AWS CLI:
#   kubectl --kubeconfig out/kubeconfig get nodes
- name: Stand a platform up
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/aws:
      region: "{{ aws_region }}"
  tasks:
    # Naming a version only for a new cluster keeps this playbook valid after upgrade.yml.
    - name: Look for the cluster
      converge.aws.eks_cluster_info:
        name: "{{ cluster_name }}"
      register: existing

    - name: Create the cluster, let its administrators in, and wait until it answers
      converge.aws.eks_cluster:
        name: "{{ cluster_name }}"
        version: "{{ omit if existing.clusters else kubernetes_version }}"
        role_arn: "{{ cluster_role }}"
        subnets: "{{ private_subnets }}"
        endpoint_private_access: true
        logging: [api, audit]
        access_entries:
          - principal_arn: "{{ admin_role }}"
            policies:
              - policy: AmazonEKSClusterAdminPolicy
        tags:
          Project: "{{ cluster_name }}"
        wait_for_endpoint: true
      register: cluster

    - name: Let developers edit the web namespace
      converge.aws.eks_access_entry:
        cluster_name: "{{ cluster_name }}"
        principal_arn: "{{ developer_role }}"
        policies:
          - policy: AmazonEKSEditPolicy
            namespaces: [web]

    - name: Give the web pods their IAM role
      converge.aws.eks_pod_identity_association:
        cluster_name: "{{ cluster_name }}"
        namespace: web
        service_account: web
        role_arn: "{{ web_role }}"

    # The next three tasks only start their work, so that EKS does all of it at once.
    - name: Start the nodes, and leave their number to an autoscaler
      converge.aws.eks_nodegroup:
        cluster_name: "{{ cluster_name }}"
        name: system
        node_role: "{{ node_role }}"
        subnets: "{{ private_subnets }}"
        instance_types: [t3.medium]
        scaling_config:
          min_size: 2
          max_size: 4

    - name: Run the jobs namespace on Fargate
      converge.aws.fargate_profile:
        cluster_name: "{{ cluster_name }}"
        name: jobs
        role_arn: "{{ fargate_role }}"
        subnets: "{{ private_subnets }}"
        selectors:
          - namespace: jobs

    - name: Install the add-ons
      converge.aws.eks_addon:
        cluster_name: "{{ cluster_name }}"
        name: "{{ item }}"
        resolve_conflicts: OVERWRITE # take over the copies that every new cluster has
      loop: [vpc-cni, kube-proxy, coredns, eks-pod-identity-agent]

    - name: Wait once, for all of them
      converge.aws.eks_cluster_info:
        name: "{{ cluster_name }}"
        wait_until_settled: true

    - name: Write the kubeconfig
      converge.aws.eks_kubeconfig:
        name: "{{ cluster_name }}"
        path: "{{ kubeconfig }}"

    - name: Show the endpoint
      ansible.builtin.debug:
        var: cluster.endpoint
