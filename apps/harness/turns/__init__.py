"""The decisions that the extension asks for during pi's turns.

pi's first turn waits for these modules to load, so they keep to the light end of the standard
library.
"""
