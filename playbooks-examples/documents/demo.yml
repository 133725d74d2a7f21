# The document of demo.sh. EKS creates one Fargate profile at a time, so these three take turns.
name: converge-demo
subnets: [subnet-0a0000000000000a1, subnet-0a0000000000000b1]
tags: {Project: demo}
cluster: {wait_for_endpoint: true}
fargate_profiles:
  - {name: web, selectors: [{namespace: web}]}
  - {name: batch, selectors: [{namespace: batch}]}
  - {name: monitoring, selectors: [{namespace: monitoring}]}
state_bucket: {name: converge-demo-state-123456789012, noncurrent_version_days: 90}
