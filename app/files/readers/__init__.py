"""One reader for each format but DICOM, each on the library that reads it whole."""
