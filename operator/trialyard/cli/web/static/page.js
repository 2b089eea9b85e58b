// What every screen uses. Text enters the page only through `h`, as text nodes.

export const $ = (selector) => document.querySelector(selector);

export function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const shown = new WeakMap();

// Leaves the element alone while its data stays the same, so that focus and selected text stay too.
export function show(element, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  element.replaceChildren(...[build(data)].flat().filter(Boolean));
}

export const phase = (name) => h("span", { className: `phase ${name}` }, name);
export const quiet = (text) => h("p", { className: "quiet" }, text);
export const bar = (job) => h("progress", { className: job.phase, value: job.fraction });

export function table(headings, rows, className = "") {
  const row = (tag, cells) => h("tr", {}, cells.map((cell) => h(tag, {}, cell)));
  return h("table", { className }, headings && row("th", headings), rows.map((cells) => row("td", cells)));
}

export async function ask(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("No answer: is `trialyard ui` still running?");
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}

export function refuse(message) {
  $("#refusal").textContent = message;
  $("#refusal").hidden = !message;
}

export function actionButtons(path, name, actions, ...more) {
  async function act(action) {
    if (action === "stop" && !confirm(`Stop ${name} now? It keeps the results that it has.`)) return;
    await ask(`${path}/${action}`, { method: "POST" }).then(() => refuse(""), (error) => refuse(error.message));
  }
  const buttons = actions.map((action) => h("button", { onclick: () => act(action) }, action));
  return h("span", { className: "actions" }, buttons, more);
}

// Asks for `path()` again and again while the tab is in view, less often where an answer is costly.
export function poll(path, use, { seconds = 1, failed = () => false } = {}) {
  let timer, request;
  function stop() {
    clearTimeout(timer);
    request?.abort();
  }
  async function now() {
    stop();
    const { signal } = (request = new AbortController());
    const began = performance.now();
    try {
      if (!document.hidden) {
        const answer = await ask(path(), { signal });
        if (signal.aborted) return;
        $("#namespace").textContent = `namespace ${answer.namespace}`;
        $("#stale").textContent = answer.warning ?? "";
        await use(answer);
      }
    } catch (error) {
      if (!signal.aborted && !failed(error)) $("#stale").textContent = error.message;
    }
    const pause = Math.min(5000, Math.max(1000 * seconds, 2 * (performance.now() - began)));
    if (!signal.aborted) timer = setTimeout(now, pause);
  }
  now();
  return { now, stop };
}
