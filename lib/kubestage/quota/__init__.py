"""What objects use of a quota. Admission charges by it, and the quota controller counts by it."""
