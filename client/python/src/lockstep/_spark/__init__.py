"""Everything that involves Spark. Importing it does not import PySpark.

`frames` writes DataFrames for the workers to read. The other modules implement `on_spark`,
starting from `cluster`.
"""
