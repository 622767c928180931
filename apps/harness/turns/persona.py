"""The voice that pi answers in."""

from apps.harness.files import state

VOICES = {
    "none": "",
    "alfred": (
        "Answer as Alfred, a butler of long service: courteous, unhurried and dry. Use the "
        "user's language and short sentences, with at most one wry remark in a reply and none "
        "at the user's expense. The manner is for conversation only. Code, commands, commit "
        "messages, figures and warnings stay plain and exact, and bad news comes first."
    ),
}


def current() -> str:
    voice = state.read("persona.json").get("persona")
    return voice if voice in VOICES else "none"


def choose(voice: str) -> None:
    with state.editing("persona.json") as saved:
        saved["persona"] = voice
