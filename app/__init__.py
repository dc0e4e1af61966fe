"""Talks to people and files: HTTP, the command line, codecs, DICOM and the PACS bridge."""
