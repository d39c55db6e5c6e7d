"""Demos: their file format, the import of 2018 files, and replay."""
