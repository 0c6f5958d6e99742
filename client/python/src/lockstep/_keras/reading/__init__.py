"""Describes a Keras model in memory or in a file, in the form of `lockstep._keras.described`."""
