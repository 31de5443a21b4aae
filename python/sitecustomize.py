"""Python imports this by itself, in every process that `warpcamp run` starts."""

from warpcamp import startup

startup.start()
