apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: bitcohort-history
  labels: {app.kubernetes.io/name: bitcohort, app.kubernetes.io/component: history}
spec:
  accessModes: [ReadWriteOnce]
  # `bitcohort estimate` says how much a year of one bitmap takes.
  resources: {requests: {storage: 20Gi}}
