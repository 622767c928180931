"""A program that answers each line of Vega-Lite with its SVG, as a line of JSON."""

import json
import select
import sys

import vl_convert

IDLE_SECONDS = 60

if __name__ == "__main__":
    while select.select([sys.stdin], [], [], IDLE_SECONDS)[0] and (line := sys.stdin.readline()):
        print(json.dumps(vl_convert.vegalite_to_svg(line, allowed_base_urls=[])), flush=True)
