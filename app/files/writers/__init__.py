"""Pictures to PNG and JPEG. Of all metadata, only the ICC profile is written."""
