"""Import and export of CSV, TSV, JSON Lines and Parquet files.

Nothing is imported here, so that the command line can read `options` without loading pyarrow.
"""
