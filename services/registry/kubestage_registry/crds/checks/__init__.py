"""What makes a CustomResourceDefinition itself valid."""
