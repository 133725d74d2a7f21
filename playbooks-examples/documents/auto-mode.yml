# EKS Auto Mode, in which EKS runs the nodes, block storage and load balancing.
name: auto
subnets: [subnet-0a0000000000000a1, subnet-0a0000000000000b1]
cluster:
  auto_mode: {enabled: true, node_pools: [general-purpose, system]}
service_accounts:
  - {namespace: web, name: web, managed_policies: [AmazonS3ReadOnlyAccess]}
