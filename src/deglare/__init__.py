"""Removes specular glare from endoscopy, laparoscopy and cervix images."""

__version__ = "0.1.0"
