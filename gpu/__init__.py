"""Runs a kernel on a device: CuPy on a CUDA GPU, or Numba on NumPy arrays."""
