"""A runtime for the real kubelet that starts processes, where an engine refuses nested containers.

An image is only a name for a program that the node already has. A pod gets an address from the
node's network plugins, and a process gets its user and its volumes. Nothing is confined or limited.
"""
