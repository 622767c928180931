"""The process behind the extension: a line of JSON in, a line of JSON out, until pi closes it."""

import json
import sys

from apps.harness.turns.conversation import Conversation


def serve() -> None:
    conversation = Conversation()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        print(json.dumps(conversation.answer(request["event"], request)), flush=True)


if __name__ == "__main__":
    serve()
