"use strict";

// The address holds the view: #q=WORDS filters, and #id=ID&scope=SCOPE shows one session. &TABLE=COLUMN.DIRECTION sorts.
const PAGE_SIZE = 50;
const filter = document.getElementById("filter");
const notice = document.getElementById("filtered");
const patterns = document.querySelectorAll(".patterns button");
const collator = new Intl.Collator("en", { numeric: true });
const fold = (text) => text.normalize("NFKD").replace(/[\p{Mn}\p{Cf}]/gu, "").toLowerCase();
const count = (n) => n.toLocaleString("en");

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function sessionOf(address) {
  const parameters = new URLSearchParams(address.slice(1));
  return parameters.has("id") ? JSON.stringify([parameters.get("id"), parameters.get("scope") ?? ""]) : null;
}

// A line break keeps a word from matching across two cells.
function describe(body) {
  const cells = [...body.rows[0].cells].map((cell) => cell.textContent);
  return { body, cells, session: sessionOf(body.dataset.key ?? ""), words: fold([...cells, body.dataset.words].join("\n")) };
}

const lists = [...document.querySelectorAll(".listed")].map((table) => {
  const list = { table, name: table.closest("section").id, rows: [...table.tBodies].map(describe), room: PAGE_SIZE };
  list.status = element("span", { className: "muted" });
  list.more = element("button", { className: "more", textContent: "Show more", onclick: () => showMore(list) });
  table.after(element("p", { className: "shown" }));
  table.nextElementSibling.append(list.status, " ", list.more);
  // Paper has room for every trip.
  list.status.classList.toggle("screen", !table.closest("#sessions"));
  for (const heading of table.tHead.rows[0].cells) {
    // A browser repeats a heading on each printed page, but not a button in it.
    heading.dataset.title = heading.textContent;
    heading.replaceChildren(element("button", { textContent: heading.textContent, onclick: () => sortBy(list, heading) }));
  }
  return list;
});

let wanted = () => true;

function show(list) {
  list.matches = list.rows.filter(wanted);
  const places = new Map(list.matches.map((row, place) => [row, place]));
  for (const row of list.rows) {
    row.body.hidden = !places.has(row);
    row.body.classList.toggle("beyond", places.get(row) >= list.room);
  }
  const all = list.matches.length;
  list.more.hidden = all <= list.room;
  list.status.textContent = all === 0 ? "Nothing here matches." : all > list.room ? `Showing ${count(list.room)} of ${count(all)}.` : "";
  list.status.parentElement.hidden = !list.status.textContent;
  list.table.classList.add("ready");
}

function showMore(list) {
  const next = list.matches[list.room];
  list.room *= 4;
  show(list);
  next.body.querySelector("a, summary")?.focus();
}

function sortBy(list, heading) {
  const descending = heading.ariaSort ? heading.ariaSort === "ascending" : heading.classList.contains("n");
  remember({ [list.name]: `${heading.cellIndex}.${descending ? "down" : "up"}` });
  sort(list, heading, descending);
}

// remember changes a part of the address, and keeps the rest. An empty value takes its name out.
function remember(changes) {
  const all = Object.entries({ ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))), ...changes });
  history.replaceState(null, "", `#${new URLSearchParams(all.filter(([, value]) => value))}`);
}

function sort(list, heading, descending) {
  const numeric = heading.classList.contains("n");
  const amount = (text) => (/\d/.test(text) ? Number(text.replace(/[^\d.]/g, "")) : -1);
  const compare = numeric ? (a, b) => amount(a) - amount(b) : collator.compare;
  list.rows.sort((a, b) => (descending ? -1 : 1) * compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex]));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";
  show(list);
  list.table.append(...list.rows.map((row) => row.body));
}

function apply(address) {
  const session = sessionOf(address);
  const query = new URLSearchParams(address.slice(1)).get("q") ?? "";
  const words = fold(query).split(/\s+/).map((word) => word.replace(/^["'`“‘«(]+|["'`”’»).,;:]+$/g, "") || word);
  wanted = session ? (row) => row.session === session : (row) => words.every((word) => row.words.includes(word));
  lists.forEach(show);
  for (const list of lists) list.table.closest("section").classList.toggle("unmatched", list.matches.length === 0);
  if (filter.value !== query) filter.value = query;
  for (const button of patterns) button.ariaPressed = button.value === query;

  const found = lists.some((list) => list.matches.length > 0);
  notice.hidden = !session && !query;
  if (session) {
    notice.firstChild.textContent = found ? "Showing one session." : "That session is not on this page.";
    for (const list of lists) list.matches.forEach((row) => open(row.body.querySelector("details")));
  } else {
    notice.firstChild.textContent = found
      ? `Showing what matches “${query}”.`
      : `Nothing on this page matches “${query}”. It knows the first ${filter.dataset.names} traces and tools of a session, and those of its trips.`;
  }
}

// The text is markup that the template has already escaped.
function build(details) {
  const unbuilt = details.querySelector("noscript");
  if (unbuilt) unbuilt.outerHTML = unbuilt.textContent;
}

function open(details) {
  if (!details) return;
  build(details);
  details.open = true;
}

function filterBy(query) {
  remember({ q: query, id: "", scope: "" });
  apply(location.hash);
  if (query) notice.scrollIntoView();
}

function follow() {
  for (const list of lists) {
    const [column, direction] = new URLSearchParams(location.hash.slice(1)).get(list.name)?.split(".") ?? [];
    const heading = direction && list.table.tHead.rows[0].cells.item(column);
    if (heading) sort(list, heading, direction === "down");
  }
  apply(location.hash);
  (notice.hidden ? document.getElementById(location.hash.slice(1)) : notice)?.scrollIntoView();
}

if (filter) {
  filter.hidden = false;
  filter.addEventListener("input", () => filterBy(filter.value));
  for (const button of patterns) {
    button.addEventListener("click", () => filterBy(filter.value === button.value ? "" : button.value));
  }
  // Toggle events do not bubble.
  document.addEventListener("toggle", (event) => build(event.target), true);
  document.addEventListener("click", (event) => {
    const key = event.target.closest("summary")?.closest("[data-key]")?.dataset.key;
    if (key && !filter.value && !event.target.closest("details").open) remember({ scope: "", ...Object.fromEntries(new URLSearchParams(key.slice(1))) });
    // Going to a section keeps the filter and the order.
    const section = event.target.closest("nav a");
    if (section && location.hash.includes("=") && !sessionOf(location.hash)) {
      event.preventDefault();
      document.querySelector(section.hash).scrollIntoView();
    }
    // A link to the address that is already shown raises no hashchange.
    if (location.hash && event.target.closest("a")?.hash === location.hash) follow();
  });
  addEventListener("hashchange", follow);
  follow();
  if (!location.hash) open(document.querySelector("#tripped details"));
}
