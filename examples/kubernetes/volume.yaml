# The volume for the log. It is apart from job.yaml, so that deleting the job keeps it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: peerjury-runs
spec:
  # One pod at a time, so that a retry cannot write beside the head that it replaces.
  accessModes: [ReadWriteOncePod]
  resources:
    requests: {storage: 50Gi}
