"use strict";

const filter = document.getElementById("filter");
const rows = [...document.querySelectorAll(".story, #sessions tbody tr")].map((element) => ({
  element,
  words: (element.querySelector("summary") ?? element).textContent.toLowerCase(),
}));

filter.hidden = false;
filter.addEventListener("input", () => {
  const wanted = filter.value.toLowerCase().split(/\s+/);
  for (const { element, words } of rows) {
    element.hidden = !wanted.every((word) => words.includes(word));
  }
});

function openStory(hash) {
  const story = document.getElementById(hash.slice(1));
  if (story?.matches(".story")) {
    story.hidden = false;
    story.open = true;
  }
}

openStory(location.hash);
document.addEventListener("click", (event) => openStory(event.target.closest("a")?.hash ?? ""));
