# Set the range in args, then apply. A Job cannot be changed, so delete the last one first.
# It starts at once, held back by max_read_rate. Without --anytime, apply it inside the window: it fails with
# exit 5 when that closes, and the nightly runs finish the rest.
# If the job's history is a folder, mount its claim here as ../volume/mount.yaml does.
apiVersion: batch/v1
kind: Job
metadata:
  name: bitcohort-backfill
  labels: {app.kubernetes.io/name: bitcohort, app.kubernetes.io/component: backfill}
spec:
  ttlSecondsAfterFinished: 604800
  # Each new pod resumes where the last one stopped.
  backoffLimit: 20
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: bitcohort
          image: bitcohort
          args: ["backfill", "/etc/bitcohort/app.toml", "--from", "2025-01-01", "--anytime"]
          resources: {requests: {cpu: "1", memory: 512Mi}, limits: {cpu: "4", memory: 1Gi}}
  podFailurePolicy:
    rules:
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
      - {action: FailJob, onExitCodes: {containerName: bitcohort, operator: In, values: [2, 3, 5]}}
