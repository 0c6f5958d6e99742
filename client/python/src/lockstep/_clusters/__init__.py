"""Chooses the cluster for a call, and runs one on this machine if no other is named."""
