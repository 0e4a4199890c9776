"""ResourceQuota: charges each new object to the quotas of its namespace."""
