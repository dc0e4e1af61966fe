"""The HTTP service.

A request for images passes `middleware`, `access` and `routes`. `exchange` then takes it through
`admission`, `uploads`, the `engine` and `replies`.
"""
