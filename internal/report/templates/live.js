"use strict";

const REFRESH_MS = 5000;
const TIMEOUT_MS = 10000;
const byId = (id) => document.getElementById(id);

let refreshes = 0;

// The server draws everything, so no name from a span is ever put into markup here.
async function refresh() {
  const mine = ++refreshes;
  let page = null;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    // Shown below, as is an answer that is not the page.
  }
  if (mine !== refreshes) return;
  const fresh = page?.getElementById("live");
  byId("stale").hidden = Boolean(fresh);
  if (!fresh) return;
  document.title = page.title;
  if (!fresh.isEqualNode(byId("live"))) replaceKeepingFocus(byId("live"), fresh);
}

function replaceKeepingFocus(old, fresh) {
  const focused = old.contains(document.activeElement) && document.activeElement.href;
  old.replaceWith(fresh);
  [...fresh.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
}

async function keepFresh() {
  // A selection is someone copying an id.
  if (!document.hidden && getSelection().isCollapsed) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

async function act(button) {
  let failure = "";
  byId("outcome").value = "";
  try {
    const response = await fetch(button.dataset.url, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify("timed" in button.dataset ? { duration: byId("duration").value } : {}),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const answer = await response.json();
    if (!response.ok) failure = `That failed: ${answer.error.message}.`;
  } catch {
    failure = "The collector did not confirm that.";
  }
  await refresh();
  byId("outcome").classList.toggle("failed", Boolean(failure));
  byId("outcome").value = failure || button.dataset.done;
}

for (const button of document.querySelectorAll("button[data-url]")) {
  button.addEventListener("click", () => act(button));
}
setTimeout(keepFresh, REFRESH_MS);
