"""Where values are kept, and the layers that can be put over that."""
