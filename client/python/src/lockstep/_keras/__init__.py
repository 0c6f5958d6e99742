"""Converts between Keras and lockstep. No other part of the package imports Keras.

`importing` turns a Keras model into a job, and `rebuilding` turns a model file into a Keras model.
Both are imported only when they are used, since Keras is optional and slow to load.
"""
