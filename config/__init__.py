import atexit
import gc

# Starting Django makes a million objects that live until the end. With Python's defaults, looking
# through them for garbage, at the start and again at the exit, is a third of a command's time.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
