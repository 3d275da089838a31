# A run as a KubeRay job, with its log on a persistent volume. It has not been launched.
# docs/guides/run-on-a-cluster.md says how to build the image and make the secret.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: peerjury-runs
spec:
  # One pod at a time, so that a retry cannot write beside the head that it replaces.
  accessModes: [ReadWriteOncePod]
  resources:
    requests: {storage: 50Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: peerjury
spec:
  entrypoint: peerjury run /study/plan.yaml --out /runs/big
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
          securityContext: {fsGroup: 100} # the group of the image's user, who writes the log
          containers:
            - <<: &ray
                name: ray
                image: REGISTRY-REPLACE/peerjury-study:1
                envFrom:
                  - secretRef: {name: peerjury-keys}
                env:
                  - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                  - {name: RAY_USAGE_STATS_REPORT_URL, value: disabled}
                resources:
                  limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: runs, mountPath: /runs}
          volumes:
            - name: runs
              persistentVolumeClaim: {claimName: peerjury-runs}
    workerGroupSpecs:
      - groupName: models
        replicas: 2 # about one for every ten models
        minReplicas: 1
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers: [*ray]
