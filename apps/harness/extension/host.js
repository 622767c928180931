// A Python process that answers one line of JSON with another. Nothing here throws or rejects.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const PAUSE_MS = 60_000;

function launch() {
  const named = process.env.PI_CODING_AGENT_DIR || "~/.pi/agent";
  const agentDir = resolve(named.replace(/^~(?=\/|$)/, homedir));
  const env = { ...process.env, PI_CODING_AGENT_DIR: agentDir };
  const options = { env, stdio: ["pipe", "pipe", "ignore"] };
  let python;
  try {
    ({ python } = JSON.parse(readFileSync(join(agentDir, "alfred-pi", "extension.json"), "utf8")));
  } catch {
    // Added without `bulkhead pi install`, so PATH is all there is to go by.
  }
  // Started beside its own code and with -E, so that no module of the user's project is imported.
  options.cwd = fileURLToPath(new URL("../../..", import.meta.url));
  return python
    ? spawn(python, ["-E", "-m", "apps.harness.turns.host"], options)
    : spawn("bulkhead", ["pi", "host"], options);
}

export class Host {
  #child;
  #waiting = [];
  #pausedUntil = 0;

  constructor(timeoutMs) {
    this.timeoutMs = timeoutMs;
  }

  /** Resolves to the reply, or to `{}` if Bulkhead fails or is slow. */
  ask(event, request = {}) {
    if (Date.now() < this.#pausedUntil) return Promise.resolve({});
    return new Promise((settle) => {
      // The second look lets in a reply that arrived while pi itself kept the event loop busy.
      const expire = () => setImmediate(() => this.#waiting.includes(entry) && this.#fail("is too slow"));
      const entry = { settle, timer: setTimeout(expire, this.timeoutMs) };
      this.#waiting.push(entry);
      try {
        (this.#child ??= this.#start()).stdin.write(`${JSON.stringify({ event, ...request })}\n`);
      } catch {
        this.#fail("could not start");
      }
    });
  }

  close() {
    this.#child?.kill("SIGKILL");
    this.#child = undefined;
    while (this.#waiting.length) this.#settle({});
  }

  #start() {
    const child = launch();
    const stopped = () => this.#child === child && this.#fail("is not answering");
    let pending = "";
    child.on("error", stopped).on("close", stopped).stdin.on("error", stopped);
    child.stdout.setEncoding("utf8").on("data", (chunk) => {
      const lines = (pending + chunk).split("\n");
      pending = lines.pop();
      try {
        for (const line of lines) if (this.#child === child) this.#settle(JSON.parse(line) ?? {});
      } catch {
        stopped();
      }
    });
    // An idle host must not keep pi from exiting.
    for (const handle of [child, child.stdin, child.stdout]) handle.unref?.();
    return child;
  }

  #settle(reply) {
    const entry = this.#waiting.shift();
    clearTimeout(entry?.timer);
    entry?.settle(reply);
  }

  #fail(how) {
    const text = `Bulkhead ${how}, so pi goes on without it for a minute. Try \`bulkhead pi doctor\`.`;
    this.#pausedUntil = Date.now() + PAUSE_MS;
    this.#settle({ notices: [{ level: "warning", text }] });
    this.close();
  }
}
