"""Gives Python's GPU libraries the emulator as their device.

`warpcamp run` puts this package on the path, and `sitecustomize` calls `startup.start`. Scripts
never import it.
"""
