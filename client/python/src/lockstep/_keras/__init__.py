"""Converts between Keras and lockstep. No other part of the package touches Keras.

`reading` describes a model of Keras 3, of Keras 2 or in a file in one form, `translate` makes the
parts of a job from that, and `importing` joins them. None of these imports Keras, so they work with
whichever the user has. `rebuilding` turns a model file into a Keras 3 model.
"""
