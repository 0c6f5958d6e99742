"""Implements `lockstep.spark`, starting from `estimator` and `model`."""
