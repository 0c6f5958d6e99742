"""Keras in and out. Only the modules of this package import Keras, and only when they are used."""
