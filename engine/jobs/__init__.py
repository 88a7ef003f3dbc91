"""The queue, GPU leases and detached workers."""
