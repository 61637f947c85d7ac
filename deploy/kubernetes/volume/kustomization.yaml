# In place of the CronJob: the same nightly run, with its history on a volume. In ../base/app.toml, turn on
# [history] with the folder. A feed or parts on other nodes need ReadWriteMany, or else S3, which needs no volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../cronjob, claim.yaml]
patches:
  - path: mount.yaml
