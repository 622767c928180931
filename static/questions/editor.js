// The SQL page's editor. The text box stays the form's field, so the page works without this.

import * as cm from "../vendor/codemirror.js";

const box = document.querySelector("[name=query]");
const schema = JSON.parse(document.getElementById("schema").textContent);

const view = new cm.EditorView({
  doc: box.value,
  extensions: [
    cm.keymap.of([
      { key: "Mod-Enter", run: () => (box.form.requestSubmit(), true) },
      { key: "Tab", run: cm.acceptCompletion },
      ...cm.defaultKeymap,
      ...cm.historyKeymap,
    ]),
    cm.history(),
    cm.lineNumbers(),
    cm.bracketMatching(),
    cm.autocompletion(),
    cm.placeholder(box.placeholder),
    cm.syntaxHighlighting(cm.classHighlighter),
    cm.sql({ dialect: cm.PostgreSQL, schema }),
    cm.PostgreSQL.language.data.of({ autocomplete: columnsOfNamedTables }),
    cm.EditorView.lineWrapping,
    cm.EditorView.contentAttributes.of({ "aria-label": "SQL", tabindex: 0 }),
    cm.EditorView.updateListener.of(({ state }) => (box.value = state.doc.toString())),
  ],
});

/** The library completes a column only after its table's name and a dot. */
function columnsOfNamedTables(context) {
  const word = context.matchBefore(/[\w.]+/);
  if (word ? word.text.includes(".") : !context.explicit) return null;
  const text = context.state.doc.toString().replaceAll('"', "");
  const options = Object.entries(schema).flatMap(([app, tables]) =>
    Object.entries(tables)
      .filter(([table]) => text.includes(`${app}.${table}`))
      .flatMap(([table, columns]) => columns.map((label) => ({ label, detail: table, boost: 1, apply: quoted(label) }))),
  );
  return { from: word?.from ?? context.pos, options, validFor: /^\w*$/ };
}

const quoted = (name) => (/^[a-z_][a-z0-9_]*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`);

box.after(view.dom);
Object.assign(box, { hidden: true, required: false });
box.labels[0].addEventListener("click", () => view.focus());
box.labels[0].removeAttribute("for");
