apiVersion: v1
kind: Service
metadata:
  name: rewyn-policy
  namespace: rewyn-policy
spec:
  selector: {app.kubernetes.io/name: rewyn-policy}
  ports:
    - {name: https, port: 443, targetPort: https}
