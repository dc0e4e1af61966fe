"""The methods: each step with its kernels, and the presets that list the steps."""
