"""The decisions that the extension asks for during pi's turns.

pi's first turn waits for these modules to load, so they import only msgspec and the light end of
the standard library.
"""
