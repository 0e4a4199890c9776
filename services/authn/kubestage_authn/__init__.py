"""The authn stage."""
