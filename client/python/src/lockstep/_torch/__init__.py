"""Takes PyTorch modules. Only these modules import torch, and only when they are given one.

`importing` leads: `tracing` exports the module with its loss, `lowering` runs one of the `rules`
for each exported op, and those add the nodes of a job's `graph` layer.
"""
