"""The hourly and daily roll-ups of the signals, which outlive them."""
