current-context: dev  # a comment
clusters:
- cluster: {server: old, insecure-skip-tls-verify: true}
  name: arn:aws:eks:us-east-1:123456789012:cluster/prod
contexts:
- context:
    cluster: arn:aws:eks:us-east-1:123456789012:cluster/prod
    user: arn:aws:eks:us-east-1:123456789012:cluster/prod
  name: arn:aws:eks:us-east-1:123456789012:cluster/prod
- {name: prod, context: {cluster: "arn:aws:eks:us-east-1:123456789012:cluster/prod", user: "arn:aws:eks:us-east-1:123456789012:cluster/prod"}}
users:
- name: arn:aws:eks:us-east-1:123456789012:cluster/prod
  user:
    token: |
      stale
    exec:
      args: [eks, get-token, --role, R] # why
      command: aws
      env:
      - name: AWS_PROFILE
        value: p
