"""Import from files and from the sorted sets of a live Redis, and export to files.

Nothing is imported here, so that the command line can read `options` without loading pyarrow.
"""
