"""Extension servers: those that APIServices name."""
