apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rewyn-policy
  namespace: rewyn-policy
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: rewyn-policy}
