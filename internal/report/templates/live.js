"use strict";

const REFRESH_MS = 4000;
// Data that is older than this is called out of date, even while a request still hangs.
const STALE_MS = 7000;
const TIMEOUT_MS = 20000;
// What an action has done may soon be undone by someone else, so its notice goes.
const NOTICE_MS = 15000;
const byId = (id) => document.getElementById(id);

let fetchedAt = Date.now();
let trouble = "";
let refreshes = 0;
let title = document.title;
let noticeTimer = 0;

// An address that is resolved against the document keeps any password that was typed into it, which fetch refuses.
function request(address, options) {
  return fetch(new URL(address, location.href), { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
}

function showAge() {
  const age = Date.now() - fetchedAt;
  const seconds = Math.max(0, Math.floor(age / 1000));
  byId("age").textContent = `Updated ${seconds < 120 ? `${seconds} s` : `${Math.floor(seconds / 60)} min`} ago`;
  const cause = trouble || (age > STALE_MS ? "The collector has not answered yet" : "");
  const warning = cause && `${cause}, so this page is out of date.`;
  if (byId("stale").textContent !== warning) byId("stale").textContent = warning;
  byId("stale").hidden = !warning;
  // A count that is not being refreshed is left out.
  document.title = document.hidden || warning ? title.replace(/^\([\d,]+\) (?=RunGuard$)/, "") : title;
}

// The server draws everything, so no name from a span is ever put into markup here.
async function refresh() {
  const mine = ++refreshes;
  let page = null;
  let status = 0;
  try {
    const response = await request("");
    status = response.status;
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    // Shown below, as is an answer that is not the page.
  }
  if (mine !== refreshes) return;
  const fresh = page?.getElementById("live");
  if (fresh) {
    [fetchedAt, trouble, title] = [Date.now(), "", page.title];
    update(fresh);
  } else {
    trouble = status === 401 || status === 403 ? "You are signed out (reload to sign in)" : "The collector is not answering";
  }
  showAge();
}

// Moving a row takes the focus and the selection from it, so they are put back.
function update(fresh) {
  const focused = document.activeElement;
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = getSelection();
  const selected = getSelection().toString();
  morph(byId("live"), fresh);
  // A row that has gone to another table is a new one, with the same link.
  const successor = focused.isConnected ? focused : [...byId("live").querySelectorAll("a")].find((link) => link.href === focused.href);
  if (successor !== document.activeElement) successor?.focus({ preventScroll: true });
  const fits = (node, offset) => node.isConnected && offset <= (node.length ?? node.childNodes.length);
  if (!isCollapsed && getSelection().toString() !== selected && fits(anchorNode, anchorOffset) && fits(focusNode, focusOffset)) {
    getSelection().setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
  }
}

// morph changes only what differs, so that scrolling, typing and selected text survive.
function morph(old, fresh) {
  if (old.isEqualNode(fresh) || old.id === "outcome") return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const keyOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || ""}`;
  const unused = Map.groupBy(old.childNodes, keyOf);
  const children = [...fresh.childNodes].map((child) => {
    const kept = unused.get(keyOf(child))?.shift();
    if (kept) morph(kept, child);
    return kept ?? child;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  children.forEach((child, i) => old.childNodes[i] === child || old.insertBefore(child, old.childNodes[i] ?? null));
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

// describe reads a form aloud, with each field as its chosen value.
function describe(node) {
  if (node.nodeName === "BUTTON" || node.type === "hidden") return "";
  if (node.control?.type === "checkbox") return node.control.checked ? node.textContent : "";
  if (node.nodeName === "SELECT") return node.selectedOptions[0].text;
  if (node.nodeName === "INPUT") return node.value;
  return node.nodeValue ?? [...node.childNodes].map(describe).join("");
}

// The answer is taken from the button, since the "close" event of a cancelled dialog can come after the next has opened.
function askBefore(form, action) {
  const dialog = byId("confirm");
  dialog.querySelector("p").textContent = `${document.querySelector("h1").textContent}: ${describe(form)}`;
  const yes = dialog.querySelector("[value=yes]");
  yes.textContent = form.querySelector("button").textContent;
  yes.onclick = action;
  dialog.showModal();
}

function act(form) {
  const fields = [...form.elements].filter((field) => field.name);
  const typed = (field) => ({ number: field.valueAsNumber, checkbox: field.checked })[field.type] ?? field.value;
  const body = JSON.stringify(Object.fromEntries(fields.map((field) => [field.name, typed(field)])));
  const [address, name] = [form.dataset.post, form.querySelector("button").textContent];
  askBefore(form, () => send(address, body, name));
}

async function send(address, body, name) {
  let failure = "";
  let note = "";
  clearTimeout(noticeTimer);
  byId("outcome").value = "Sending…";
  try {
    // A sign-in proxy may redirect to its login page, or answer with it.
    const response = await request(address, { method: "POST", headers: { "Content-Type": "application/json" }, body, redirect: "error" });
    const answer = await response.json();
    if (!response.ok) failure = `That failed: ${answer.error.message}.`;
    else if (answer.decision === "refuse" && name !== "Block") note = `The gate still refuses the session. ${answer.reason}`;
    else note = answer.note ?? "";
  } catch {
    failure = "The collector did not confirm that.";
  }
  await refresh();
  // This says only what was done. What holds now is on the page, which follows the collector.
  byId("outcome").classList.toggle("failed", Boolean(failure || note));
  byId("outcome").value = failure || `Your “${name}” was accepted at ${new Date().toISOString().slice(11, 19)} UTC. ${note || "The state now is shown above."}`;
  if (!failure) noticeTimer = setTimeout(() => byId("outcome")?.replaceChildren(), NOTICE_MS);
}

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.post) return;
  event.preventDefault();
  act(event.target);
});
document.addEventListener("visibilitychange", () => {
  showAge();
  if (!document.hidden) refresh();
});
// Back may restore what was last chosen in a form, and not what this page shows.
addEventListener("pageshow", () => byId("filters")?.reset());
showAge();
setInterval(showAge, 1000);
setTimeout(keepFresh, REFRESH_MS);
