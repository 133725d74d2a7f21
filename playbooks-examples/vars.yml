# The settings of every playbook. These values fit the simulator; for your own account, change them
# here or override them with `-e @my-account.yml`.
aws_account: "123456789012"
aws_region: us-east-1
aws_partition: aws # aws-us-gov in GovCloud
vpc_id: vpc-0a000000000000001
private_subnets: # in two zones at least
  - subnet-0a0000000000000a1
  - subnet-0a0000000000000b1

# IAM roles, which must exist already. fargate.yml and one-task.yml make those of their clusters.
cluster_role: arn:{{ aws_partition }}:iam::{{ aws_account }}:role/eks-cluster
node_role: arn:{{ aws_partition }}:iam::{{ aws_account }}:role/eks-node
fargate_role: arn:{{ aws_partition }}:iam::{{ aws_account }}:role/eks-fargate
admin_role: arn:{{ aws_partition }}:iam::{{ aws_account }}:role/platform-admin
developer_role: arn:{{ aws_partition }}:iam::{{ aws_account }}:role/developer
web_role: arn:{{ aws_partition }}:iam::{{ aws_account }}:role/web-pods

state_bucket: platform-state-{{ aws_account }}
cluster_name: platform
fargate_namespaces: [batch, reports, previews]
al2_nodegroup: system # the one that al2023.yml moves

fargate_cluster: serverless # the cluster of fargate.yml

# Where the examples write their files.
output_dir: "{{ playbook_dir }}/out"
kubeconfig: "{{ output_dir }}/kubeconfig"
