"""Chooses the cluster for a call, and runs one on this machine, in Spark or in Ray.

`hosted` holds what `on_spark` and `on_ray` share, with the help of `driver_coordinator`,
`worker_process`, `kept_state` and `port_range`.
"""
