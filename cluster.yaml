# peerjury on AWS, for Ray's launcher. docs/guides/run-on-a-cluster.md says how to start it, run a
# study and take it down. It passes Ray's schema. No cloud launch has been tried.
#
# Before the first launch:
#   1. Replace every REPLACE below.
#   2. python -m build --wheel
#   3. Put the plan, its tables and any Python contestants in ./study.
#   4. Write ~/.peerjury/cluster.env (mode 600), with a NAME=value line for each provider's key
#      and one for RAY_AUTH_TOKEN (openssl rand -hex 32).
#   5. Make a bucket for the logs. Add AWS_REGION to that file, and
#      AWS_METADATA_ENDPOINT=http://169.254.169.254 so that the head's role is used for the bucket.
#      The launcher's own role may use S3. With another role, allow it the bucket.
cluster_name: peerjury
max_workers: 9
idle_timeout_minutes: 15

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true     # no public address; launch from inside the VPC or over a VPN
  cache_stopped_nodes: false # a stopped node's disk would keep the keys

auth:
  ssh_user: ubuntu

file_mounts:
  ~/dist: ./dist
  ~/study: ./study
  ~/.peerjury: ~/.peerjury

setup_commands:
  - &python sudo apt-get update -q && sudo apt-get install -qy python3.12-venv python3.12-dev
  - &venv python3.12 -m venv ~/venv
  - &install ~/venv/bin/pip install -q 'ray[default]==2.61.0' boto3 ~/dist/peerjury-0.3.0-py3-none-any.whl'[s3]'
  # The launcher runs each command in a new interactive shell.
  - &settings >-
    grep -q cluster.env ~/.bashrc || echo 'set -a; . ~/.peerjury/cluster.env;
    PATH=~/venv/bin:$PATH RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
    RAY_USAGE_STATS_REPORT_URL=disabled; set +a' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

head_node_type: head
available_node_types:
  head:
    # No CPUs on offer: the head keeps its cores for the supervisor and the writer.
    resources: {CPU: 0}
    node_config:
      <<: &private
        # Ubuntu 24.04. The head may not read SSM, so look the id up yourself:
        # aws ssm get-parameter --name /aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id
        ImageId: ami-REPLACE
        InstanceType: m7i.xlarge
        # A private subnet with a NAT route to the providers.
        SubnetIds: [subnet-REPLACE]
        # A group that admits only its own members, and SSH from your machine. Without one, the
        # launcher makes a group that opens SSH to the world.
        SecurityGroupIds: [sg-REPLACE]
        MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        # The keys are on this disk, so it goes with its node.
        - &system
          DeviceName: /dev/sda1
          Ebs: {VolumeSize: 30, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
  worker:
    min_workers: 1
    max_workers: 8
    # A run asks for a worker for every ten of its model actors.
    resources: {CPU: 4, model_slots: 10}
    node_config:
      <<: *private
      BlockDeviceMappings: [*system]
  gpu:
    # Set this to 1 to serve a model with vLLM, and give that model `resource: gpu_box`.
    min_workers: 0
    max_workers: 1
    resources: {CPU: 0, gpu_box: 1}
    node_config:
      <<: *private
      ImageId: ami-REPLACE # Ubuntu 24.04 with NVIDIA's driver, such as a Deep Learning Base AMI
      InstanceType: g6.xlarge
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
    # These take the place of setup_commands.
    worker_setup_commands:
      - *python
      - *venv
      - *install
      - *settings
      - python3.12 -m venv ~/vllm && ~/vllm/bin/pip install -q vllm
      - >-
        VLLM_NO_USAGE_STATS=1 setsid -f ~/vllm/bin/vllm serve MODEL-REPLACE --host 127.0.0.1
        >> ~/vllm.log 2>&1 < /dev/null
      - curl -fsS --retry 120 --retry-delay 10 --retry-all-errors http://127.0.0.1:8000/health

# `ray stop` ends every Ray process by name, which is safe on machines that the launcher made.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
