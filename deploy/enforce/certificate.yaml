# A lasting authority signs the server's certificate. Were that one self-signed, each renewal
# would change the caBundle before the Pods had the new files, and no Pod could be made meanwhile.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: self-signed
  namespace: rewyn-policy
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: authority
  namespace: rewyn-policy
spec:
  isCA: true
  commonName: rewyn-policy webhook authority
  secretName: rewyn-policy-authority
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: authority
  namespace: rewyn-policy
spec:
  ca: {secretName: rewyn-policy-authority}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rewyn-policy
  namespace: rewyn-policy
spec:
  dnsNames: [rewyn-policy.rewyn-policy.svc]
  secretName: rewyn-policy-tls
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {name: authority}
