"""Everything that involves Spark. Only `ml` imports PySpark when it is imported.

`frames` writes DataFrames for the workers to read, `scoring` adds predictions to them, and `ml`
holds the stages of `lockstep.spark`. `cluster`, `tasks` and `memory` implement `on_spark`.
"""
