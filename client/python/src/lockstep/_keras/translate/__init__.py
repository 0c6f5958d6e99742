"""Translates the parts of a described Keras model into the keys of a job.

Whatever lockstep would compute differently raises `UnsupportedError`. Nothing is dropped silently.
"""
