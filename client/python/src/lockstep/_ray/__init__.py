"""Everything that involves Ray. Importing it does not import Ray.

`datasets` reads Datasets for training, and `scoring` adds predictions to them. The other modules
implement `on_ray`, starting from `cluster`.
"""
