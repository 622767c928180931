// pi's and npm's own readers. Each line of input names one and its arguments, and gets the result.
import { createInterface } from "node:readline";

const [modules] = process.argv.slice(2);
const pi = (file) => import(`${modules}/@earendil-works/pi-coding-agent/dist/${file}.js`);

const { DefaultPackageManager } = await pi("core/package-manager");
const { isCommandConfigValue, resolveConfigValue } = await pi("core/resolve-config-value");
const { stripJsonComments } = await pi("utils/json");
const { stripBom } = await pi("utils/text");
const { default: npa } = await import(`${modules}/npm/node_modules/npm-package-arg/lib/npa.js`);

const readers = {
  models: (text) => [JSON.parse(stripJsonComments(stripBom(text)))],
  settings: (text) => [JSON.parse(stripBom(text))],
  key: (text, env) => (isCommandConfigValue(text) ? null : resolveConfigValue(text, env)),
  source: (text, agentDir) =>
    new DefaultPackageManager({ cwd: "/", agentDir }).getPackageIdentity(text, "user"),
  spec: (text) => npa(text).type,
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...values] = JSON.parse(line);
  try {
    console.log(JSON.stringify(readers[name](...values) ?? null));
  } catch {
    console.log("null");
  }
}
