# The dashboard and the HTTP API. The secret must hold BITCOHORT_READ_TOKEN, or the pod refuses to start.
# Filters and questions read the job's history, so it must be on S3 or mounted here too.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bitcohort-feed
  labels: &labels {app.kubernetes.io/name: bitcohort, app.kubernetes.io/component: feed}
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: bitcohort
          image: bitcohort
          args: ["serve", "/etc/bitcohort", "--listen", "0.0.0.0:8080"]
          ports: [{name: http, containerPort: 8080}]
          # Neither probe asks Redis: in an outage the pod stays, says why, and recovers by itself.
          readinessProbe: {httpGet: {path: /healthz, port: http}}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 10}
          # The Service takes a moment to stop sending requests.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {cpu: "2", memory: 512Mi}}
