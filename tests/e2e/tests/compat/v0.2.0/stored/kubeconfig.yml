apiVersion: v1
kind: Config
clusters:
- name: arn:aws:eks:us-east-1:123456789012:cluster/prod
  cluster:
    server: ENDPOINT
    certificate-authority-data: CA_DATA
contexts:
- name: arn:aws:eks:us-east-1:123456789012:cluster/prod
  context:
    cluster: arn:aws:eks:us-east-1:123456789012:cluster/prod
    user: arn:aws:eks:us-east-1:123456789012:cluster/prod
- name: ops
  context:
    cluster: arn:aws:eks:us-east-1:123456789012:cluster/prod
    user: ops@arn:aws:eks:us-east-1:123456789012:cluster/prod
users:
- name: arn:aws:eks:us-east-1:123456789012:cluster/prod
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: eks_kubeconfig
      args:
      - token
      - --cluster-name
      - prod
      - --region
      - us-east-1
- name: ops@arn:aws:eks:us-east-1:123456789012:cluster/prod
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: eks_kubeconfig
      args:
      - token
      - --cluster-name
      - prod
      - --region
      - us-east-1
      - --profile
      - ops
      - --role-arn
      - arn:aws:iam::123456789012:role/ops
current-context: arn:aws:eks:us-east-1:123456789012:cluster/prod
