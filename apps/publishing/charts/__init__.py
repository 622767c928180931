"""Charts, for the site and the Console alike.

`data` picks what a result shows, `specs` lays that out for Vega-Lite, and `svg` has it drawn.
"""
