"""The authz stage."""
