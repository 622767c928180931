"""What a person does with a browser and a phone."""

import hmac
import re
import time
from base64 import b32decode

from django.test import Client
from django.urls import reverse

from tests.installation import PASSWORD

NEW_PASSWORD = "staple lantern orbit"


def code_for(key, steps_ahead=0):
    """RFC 6238, apart from the library that checks it."""
    step = int(time.time()) // 30 + steps_ahead
    mac = hmac.digest(bytes.fromhex(key), step.to_bytes(8), "sha1")
    number = int.from_bytes(mac[mac[-1] & 15 :][:4]) & 0x7FFFFFFF
    return f"{number % 10**6:06}"


def key_on(html):
    return b32decode(re.search(r"secret=([A-Z2-7]+)", html)[1]).hex()


def recovery_codes_on(html):
    return re.search(r'id="codes"[^>]*>([^<]*)', html)[1].split()


def token_in(text):
    return re.search(r"/account/link/#(\w+)", text)[1]


def after_password(name="ana", password=PASSWORD):
    client = Client()
    client.post(reverse("admin:login"), {"username": name, "password": password})
    return client


def enter(client, code):
    return client.post(reverse("accounts:second_step"), {"code": code})


def with_code(code):
    client = after_password()
    enter(client, code)
    return client


def choose_password(client, token, password=NEW_PASSWORD):
    form = {"token": token, "new_password": password, "repeated": password}
    return client.post(reverse("accounts:link"), form)


def is_in(client):
    return client.get(reverse("accounts:account")).status_code == 200
