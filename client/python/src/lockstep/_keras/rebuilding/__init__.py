"""Builds a Keras 3 model from a model file, out of Keras's own layers and operations alone."""
