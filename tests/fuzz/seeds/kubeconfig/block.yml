# mine
apiVersion: v1
kind: Config
clusters:
- name: lab
  cluster: &lab {server: "https://lab.example", insecure-skip-tls-verify: yes}
- name: arn:aws:eks:us-east-1:123456789012:cluster/prod
  cluster: *lab
contexts:
- name: prod # old
  context: {cluster: lab, user: prod@lab}
- name: 0123
  context: {cluster: lab, user: me}
current-context: '0123'
users:
- name: me
  user:
    token: !!str |
      two
      lines
- name: prod@lab
