# peerjury on AWS, for Ray's launcher: `ray up cluster.yaml`. See docs/guides/run-on-a-cluster.md.
# This file passes Ray's schema. No cloud launch has been tried.
#
# Before the first launch:
#   1. Replace the subnet and the security group below with your own.
#   2. python -m build --wheel
#   3. Write ~/.peerjury/cluster.env (mode 600), with a NAME=value line for each provider's key
#      and one for RAY_AUTH_TOKEN (openssl rand -hex 32).
cluster_name: peerjury
max_workers: 8
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true     # no public address; launch from inside the VPC or over a VPN
  cache_stopped_nodes: false # a stopped worker's disk would keep the keys

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # No CPUs on offer: the head keeps its cores for the supervisor and the writer.
    resources: {CPU: 0}
    node_config:
      <<: &private
        ImageId: resolve:ssm:/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id
        # A private subnet with a NAT route to the providers.
        SubnetIds: [subnet-REPLACE]
        # A group that admits only its own members, and SSH from your machine. Without one, the
        # launcher makes a group that opens SSH to the world.
        SecurityGroupIds: [sg-REPLACE]
        MetadataOptions: {HttpTokens: required}
      InstanceType: m7i.xlarge
      BlockDeviceMappings:
        # The log lives here, so this disk outlasts the cluster.
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true, DeleteOnTermination: false}
  worker:
    min_workers: 1
    max_workers: 8
    # A model actor claims 0.01 CPU, so a worker takes 100 before the autoscaler adds another.
    resources: {CPU: 1}
    node_config:
      <<: *private
      InstanceType: m7i.xlarge
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 30, VolumeType: gp3, Encrypted: true}

file_mounts:
  ~/dist: ./dist
  ~/.peerjury: ~/.peerjury

setup_commands:
  - sudo apt-get update -q && sudo apt-get install -qy python3.12-venv
  - python3.12 -m venv ~/venv
  - ~/venv/bin/pip install -q 'ray[default]==2.61.0' boto3 ~/dist/peerjury-0.1.0-py3-none-any.whl
  # The launcher runs each command in a new interactive shell.
  - >-
    grep -q cluster.env ~/.bashrc || echo 'set -a; . ~/.peerjury/cluster.env;
    PATH=~/venv/bin:$PATH RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
    RAY_USAGE_STATS_REPORT_URL=disabled; set +a' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

# `ray stop` ends every Ray process by name, which is safe on machines that the launcher made.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
