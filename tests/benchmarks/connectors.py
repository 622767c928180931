"""How much longer an audited call takes than a direct one. About a minute."""

import asyncio
import multiprocessing
import socket
import time
from statistics import mean, median, quantiles

from apps.system.api.protocol import Surface
from tests.installation import running

CALLERS, UPSTREAM_SECONDS, ROUNDS, CALLS_EACH, TARGET = 16, 0.05, 7, 40, 1.2
BODY = b'{"text": "%b"}' % (b"word " * 400)
REPLY = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (
    len(BODY),
    BODY,
)


def run_upstream(listener):
    async def answer(reader, writer):
        while await reader.read(65536):
            await asyncio.sleep(UPSTREAM_SECONDS)
            writer.write(REPLY)

    async def serve():
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(serve())


async def caller(connect, target):
    """As light as a client can be, so that the direct call is not made to look slow."""
    reader, writer = await connect()
    times = []
    for _ in range(CALLS_EACH):
        began = time.perf_counter()
        writer.write(f"GET {target} HTTP/1.1\r\nHost: bench\r\n\r\n".encode())
        assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200")
        assert await reader.readexactly(len(BODY)) == BODY
        times.append(time.perf_counter() - began)
    writer.close()
    return times


async def timed(connect, target):
    callers = await asyncio.gather(*(caller(connect, target) for _ in range(CALLERS)))
    return [1000 * seconds for times in callers for seconds in times]


def measure(stack, port):
    proxy = Surface.AGENT.socket(stack.home)
    direct = (lambda: asyncio.open_connection("127.0.0.1", port), "/items")
    audited = (lambda: asyncio.open_unix_connection(proxy), "/call/bench/items")
    # Rounds alternate, so that both sides meet the same noise.
    return [(asyncio.run(timed(*direct)), asyncio.run(timed(*audited))) for _ in range(ROUNDS)]


def report(rounds):
    print("| An audited call, against a direct one | Measured | Baseline | Ratio | Target |")
    print("|---|---|---|---|---|")
    for name, figure, target in (
        ("Mean", mean, f"at most {TARGET}"),
        ("99th percentile", lambda times: quantiles(times, n=100)[98], "none"),
    ):
        direct, audited = (median(map(figure, side)) for side in zip(*rounds, strict=True))
        print(
            f"| {name} | {audited:.1f} ms | {direct:.1f} ms | {audited / direct:.2f} | {target} |"
        )


def main():
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    multiprocessing.Process(target=run_upstream, args=(listener,), daemon=True).start()
    with running() as stack:
        stack.run("secret", "set", "bench", "--type", "bearer", "--stdin", stdin="sk-bench-0123456")
        options = ("--secret", "bench", "--surface", "agent", "--allow-private", "--rate", 10**6)
        stack.run("connector", "add", "bench", "--url", f"http://127.0.0.1:{port}", *options)
        report(measure(stack, port))
        # Two changes, and two entries for each call.
        assert stack.run("audit", "verify")["entries"] == 2 + 2 * ROUNDS * CALLERS * CALLS_EACH


if __name__ == "__main__":
    main()
