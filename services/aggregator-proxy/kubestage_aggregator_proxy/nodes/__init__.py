"""What lies past the API: kubelets, pods and services."""
