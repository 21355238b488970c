"use strict";

const pageSize = 50;
const filter = document.getElementById("filter");
const patterns = document.querySelectorAll(".patterns button");

function storyAt(hash) {
  return document.getElementById(hash.slice(1))?.closest(".story");
}

// A tripped session's row is also found by the detectors in its story.
function wordsOf(row) {
  const story = row.closest(".story") ?? storyAt(row.querySelector("a")?.hash ?? "");
  return (story?.querySelector("summary") ?? row).textContent.toLowerCase();
}

const lists = [...document.querySelectorAll(".unpaged")].map((holder) => {
  const rows = [...holder.children].map((element) => ({ element, words: wordsOf(element) }));
  const list = { rows, room: pageSize, more: holder.closest(".card").querySelector(".more") };
  list.more.addEventListener("click", () => {
    list.room *= 4;
    show(list);
  });
  show(list);
  holder.classList.remove("unpaged");
  return list;
});

function show(list) {
  const wanted = filter.value.toLowerCase().split(/\s+/);
  let matches = 0;
  for (const { element, words } of list.rows) {
    element.hidden = !wanted.every((word) => words.includes(word)) || ++matches > list.room;
  }
  list.more.hidden = matches <= list.room;
  list.more.textContent = `Show more of ${matches.toLocaleString("en")}`;
}

function applyFilter() {
  lists.forEach(show);
  for (const button of patterns) {
    button.ariaPressed = button.value === filter.value;
  }
}

// The text is markup that the template has already escaped.
function build(story) {
  const unbuilt = story.querySelector("noscript");
  if (unbuilt) {
    unbuilt.outerHTML = unbuilt.textContent;
  }
}

function openStory(story) {
  if (story) {
    build(story);
    story.hidden = false;
    story.open = true;
  }
}

filter.hidden = false;
filter.addEventListener("input", applyFilter);
for (const button of patterns) {
  button.addEventListener("click", () => {
    filter.value = filter.value === button.value ? "" : button.value;
    applyFilter();
  });
}
// Toggle events do not bubble.
document.addEventListener("toggle", (event) => build(event.target), true);
document.addEventListener("click", (event) => openStory(storyAt(event.target.closest("a")?.hash ?? "")));
openStory(document.querySelector(".story"));
openStory(storyAt(location.hash));
storyAt(location.hash)?.scrollIntoView();
