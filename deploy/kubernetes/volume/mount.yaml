apiVersion: batch/v1
kind: CronJob
metadata: {name: bitcohort}
spec:
  jobTemplate:
    spec:
      template:
        spec:
          # The image's user.
          securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
          volumes: [{name: history, persistentVolumeClaim: {claimName: bitcohort-history}}]
          containers:
            - name: bitcohort
              volumeMounts: [{name: history, mountPath: /var/lib/bitcohort}]
