"""The Kubernetes webhook: a workload is admitted only if `verify` accepts its guarded images."""
