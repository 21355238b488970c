# One collector: kubectl apply -k deploy. Untested on a cluster. See docs/production.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: runguard
resources:
  - kubernetes/service.yaml
  - kubernetes/statefulset.yaml
# A changed config gets a new name, which restarts the pod.
configMapGenerator:
  - name: runguard
    files: [config.yaml=collector/production.yaml]
images:
  # EDIT: add newName, with the registry to which you pushed the image.
  - name: runguard
    newTag: 0.3.0
