"""Writes the user's arrays and tables as Parquet, because the programs read only files."""
