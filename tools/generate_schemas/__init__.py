"""Derives `kubestage.schema`'s data from the installed kube-apiserver."""
