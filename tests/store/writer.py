"""What the processes of test_durability.py run."""

import multiprocessing
import os
import sys

from apps.store import open_store


def value_of(key):
    return key * 500


def write(url, name, writes, together):
    together.wait()
    with open_store(url) as store:
        for number in range(writes):
            key = f"exec:{name}:{number}"
            store.set(key, value_of(key))
            while not store.compare_and_set("n", held := store.get("n"), str(int(held or 0) + 1)):
                pass


def write_until_killed(url):
    store = open_store(url)
    for number in range(100_000):
        key = f"exec:{number}"
        store.set(key, value_of(key))
        os.write(1, f"{key}\n".encode())


def write_together(url, count, writes):
    if url.startswith("s3:"):
        open_store(url).close()  # Loads boto3 once, and not in each process. It sends nothing.
    context = multiprocessing.get_context("fork")
    together = context.Barrier(count)
    writers = [context.Process(target=write, args=(url, n, writes, together)) for n in range(count)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    sys.exit(any(writer.exitcode for writer in writers))
