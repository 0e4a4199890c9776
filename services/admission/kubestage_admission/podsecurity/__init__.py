"""PodSecurity: the Pod Security Standards, as the labels of each namespace ask for them."""
