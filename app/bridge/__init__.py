"""Follows an Orthanc server, and stores deglared series beside each new endoscopy image."""
