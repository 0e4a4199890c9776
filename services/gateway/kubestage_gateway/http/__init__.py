"""HTTP/1.1 and HTTP/2 on one TLS port. zttp parses and frames; these modules do the I/O."""
