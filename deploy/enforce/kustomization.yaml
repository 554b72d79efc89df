# The webhook, with a certificate that cert-manager issues and renews.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../core
  - certificate.yaml
patches:
  - patch: |
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        name: rewyn-policy
        annotations:
          cert-manager.io/inject-ca-from: rewyn-policy/rewyn-policy
