# A production cluster. Its endpoint is private, so run Converge from a network that reaches the VPC.
name: prod
version: ">=1.34"
subnets: [subnet-0a0000000000000a1, subnet-0a0000000000000b1]
tags: {Environment: production}
cluster:
  endpoint_public_access: false
  logging: [api, audit, authenticator]
  log_retention_days: 90
  deletion_protection: true
nodegroups:
  - name: system
    instance_types: [m7i.large]
    scaling_config: {min_size: 2, max_size: 6}
    launch_settings: &hardened {imds_hop_limit: 1, volume: {size: 50}}
  - name: spot
    capacity_type: SPOT
    instance_types: [m7i.large, m5.large]
    scaling_config: {min_size: 0, max_size: 20}
    taints: [{key: spot, value: "true", effect: NO_SCHEDULE}]
    launch_settings: *hardened
fargate_profiles:
  - {name: jobs, selectors: [{namespace: jobs}]}
addons:
  - {name: aws-ebs-csi-driver} # gets a role with the policies that EKS recommends
service_accounts:
  - {namespace: kube-system, name: aws-load-balancer-controller, presets: [load_balancer_controller]}
karpenter: {}
access_entries:
  - principal_arn: arn:aws:iam::123456789012:role/platform-admin
    policies: [{policy: AmazonEKSClusterAdminPolicy}]
  - principal_arn: arn:aws:iam::123456789012:role/developer
    policies: [{policy: AmazonEKSEditPolicy, namespaces: [web]}]
state_bucket: {name: prod-state-123456789012}
