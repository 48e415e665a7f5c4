"""mxkit's Python package beside other libraries. `make bench-peers` runs it."""
