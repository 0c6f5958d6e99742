"""Calls to a coordinator.

`coordinator` is the interface. Its calls pass through `relay` to a helper process,
`relay_process`, because gRPC cannot be loaded into a process that may fork.
"""
