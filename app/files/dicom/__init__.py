"""DICOM: visible-light images in, derived instances out."""
