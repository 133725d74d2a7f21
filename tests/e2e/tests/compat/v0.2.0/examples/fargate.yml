# From a VPC with private subnets to pods that can call AWS, with no nodes and no role made beforehand.
# Pods on Fargate get a role through their service account, which this then creates:
#   kubectl --kubeconfig out/kubeconfig apply -f out/service-account.yml
- name: Stand a Fargate-only cluster up
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/aws:
      region: "{{ aws_region }}"
  tasks:
    - name: Create the role of the control plane
      converge.aws.eks_iam_role:
        name: "{{ fargate_cluster }}-cluster"
        purpose: cluster
      register: control_plane

    - name: Create the cluster, and wait until it lets you in
      converge.aws.eks_cluster:
        name: "{{ fargate_cluster }}"
        role_arn: "{{ control_plane.arn }}"
        subnets: "{{ private_subnets }}"
        endpoint_private_access: true
        wait_for_access: true

    - name: Create the role that Fargate starts pods with
      converge.aws.eks_iam_role:
        name: "{{ fargate_cluster }}-fargate"
        purpose: fargate
        cluster_name: "{{ fargate_cluster }}"
      register: pod_execution

    # A pod that was made before its profile stays Pending, so this waits, and CoreDNS comes after.
    - name: Run the system's pods and yours on Fargate
      converge.aws.fargate_profile:
        cluster_name: "{{ fargate_cluster }}"
        name: main
        role_arn: "{{ pod_execution.arn }}"
        selectors:
          - namespace: kube-system
          - namespace: default
        wait: true

    - name: Move CoreDNS there
      converge.aws.eks_addon:
        cluster_name: "{{ fargate_cluster }}"
        name: coredns
        configuration:
          computeType: Fargate
        resolve_conflicts: OVERWRITE # take over the copy that every new cluster has
        wait: true

    - name: Let IAM trust the cluster's service accounts
      converge.aws.eks_oidc_provider:
        cluster_name: "{{ fargate_cluster }}"

    - name: Create the role of the service account
      converge.aws.eks_iam_role:
        name: "{{ fargate_cluster }}-app"
        purpose: irsa
        cluster_name: "{{ fargate_cluster }}"
        service_accounts:
          - namespace: default
            name: app
        managed_policies: [AmazonS3ReadOnlyAccess]
      register: app

    - name: Make the output folder
      ansible.builtin.file:
        path: "{{ output_dir }}"
        state: directory
        mode: "0755"

    - name: Write the service account's manifest
      ansible.builtin.copy:
        dest: "{{ output_dir }}/service-account.yml"
        mode: "0644"
        content: |
          apiVersion: v1
          kind: ServiceAccount
          metadata:
            namespace: default
            name: app
            annotations:
              eks.amazonaws.com/role-arn: {{ app.arn }}

    - name: Write the kubeconfig
      converge.aws.eks_kubeconfig:
        name: "{{ fargate_cluster }}"
        path: "{{ kubeconfig }}"
