"""The vocabulary of the Kubernetes API, with no I/O."""
