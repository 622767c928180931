// Bulkhead's pi extension. It decides nothing: it reports events and does what the reply says.

import { setTimeout as sleep } from "node:timers/promises";

import { Host } from "./host.js";

const DECISION_MS = 2_000;
const BUDGET_MS = 60_000;
const LAST_NOTICE_MS = 1_500;

export default function (pi) {
  const decisions = new Host(DECISION_MS);
  // Reading the logs can take a while, so it has a process of its own that no turn waits for.
  const accounts = new Host(BUDGET_MS);
  let budgetCheck;
  let switching = false;

  const named = (model) => model && { provider: model.provider, model: model.id };

  function show(ctx, { notices = [] }) {
    for (const { level, text } of notices) {
      try {
        if (ctx.hasUI) ctx.ui.notify(text, level);
        else console.error(text);
      } catch {
        console.error(text); // The session was replaced while the reply was on its way.
      }
    }
  }

  async function ask(ctx, event, request) {
    const reply = await decisions.ask(event, request);
    show(ctx, reply);
    if (reply.checkBudget) budgetCheck = accounts.ask("budget").then((due) => show(ctx, due));
    return reply;
  }

  // Only pi knows which models it can run, so the first step that it accepts is the one taken.
  async function take(ctx, steps, back = false) {
    if (!steps) return;
    const from = named(ctx.model);
    let to;
    switching = true;
    for (const step of steps) {
      const model = ctx.modelRegistry.find(step.provider, step.model);
      if (model && (await pi.setModel(model).catch(() => false))) {
        if (step.thinkingLevel) pi.setThinkingLevel(step.thinkingLevel);
        to = step;
        break;
      }
    }
    switching = false;
    await ask(ctx, "switched", { from, to, back });
  }

  pi.on("session_start", (_event, ctx) => void ask(ctx, "start"));

  pi.on("input", async ({ text, source }, ctx) => {
    if (source !== "extension") await ask(ctx, "input", { text, cwd: ctx.cwd });
  });

  pi.on("before_agent_start", async (event, ctx) => {
    const request = { text: event.prompt ?? "", cwd: ctx.cwd, model: named(ctx.model) };
    const { steps, thinking, sections } = await ask(ctx, "prompt", request);
    await take(ctx, steps);
    if (thinking) pi.setThinkingLevel(thinking);
    Object.assign(event.systemPromptOptions.sections, sections);
  });

  pi.on("turn_end", async ({ message }, ctx) => {
    if (message?.role !== "assistant" || message.stopReason === "aborted") return;
    const model = { provider: message.provider, model: message.model };
    const { steps } = await ask(ctx, "result", { model, ok: message.stopReason !== "error" });
    await take(ctx, steps);
  });

  pi.on("model_select", async ({ model }, ctx) => {
    if (!switching) await ask(ctx, "selected", { model: named(model) });
  });

  pi.on("session_shutdown", async () => {
    // A notice is given once a day, so one that is on its way is worth a short wait.
    await Promise.race([budgetCheck, sleep(LAST_NOTICE_MS, undefined, { ref: false })]);
    decisions.close();
    accounts.close();
  });

  pi.registerCommand("fallback-back", {
    description: "Return to the model that fallback left",
    handler: async (_arguments, ctx) => take(ctx, (await ask(ctx, "back")).steps, true),
  });
}
