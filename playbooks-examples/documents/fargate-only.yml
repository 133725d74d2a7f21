# A cluster with no nodes. CoreDNS runs on Fargate too, and the service account gets its role through IRSA.
name: serverless
subnets: [subnet-0a0000000000000a1, subnet-0a0000000000000b1]
fargate_profiles:
  - {name: main, selectors: [{namespace: kube-system}, {namespace: default}]}
addons:
  - {name: coredns, configuration: {computeType: Fargate}}
service_accounts:
  - {namespace: default, name: app, managed_policies: [AmazonS3ReadOnlyAccess]}
