# A run as a KubeRay job, with its log in a bucket. It has not been launched.
# docs/guides/run-on-a-cluster.md says how to build the image and make the secret.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: peerjury
spec:
  entrypoint: peerjury run /study/plan.yaml --out s3://BUCKET-REPLACE/big
  backoffLimit: 2 # a retry is a new cluster, which resumes from the log
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      # No CPUs on offer: the head keeps its cores for the supervisor and the writer.
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          containers:
            - &ray
              name: ray
              image: REGISTRY-REPLACE/peerjury-study:1
              envFrom:
                - secretRef: {name: peerjury-keys} # the providers' keys and the bucket's
              env:
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: RAY_USAGE_STATS_REPORT_URL, value: disabled}
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: models
        replicas: 2 # about one for every ten models
        minReplicas: 1
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers: [*ray]
