// Shows the sections of slides.html one at a time. A second window can follow, with the notes.
"use strict";

if (document.querySelector(".deck")) {
  const slides = [...document.querySelectorAll("article > section > section")];
  const page = document.documentElement.classList;
  const isSpeaker = location.search === "?notes";
  let current = 0;
  let other = isSpeaker ? opener : null;

  const go = (number, tell = true) => {
    current = Math.max(0, Math.min(slides.length - 1, number));
    slides.forEach((slide, index) => slide.classList.toggle("current", index === current));
    counter.textContent = `${current + 1} / ${slides.length}`;
    history.replaceState(null, "", `#${slides[current].id}`);
    if (tell) other?.postMessage(current, "*"); // pages in a plain folder have no origin to name
  };
  const present = () => {
    page.add("presenting");
    document.activeElement.blur();
    go(slides.findIndex((slide) => `#${slide.id}` === location.hash), false);
  };
  const leave = () => {
    page.remove("presenting");
    slides[current].scrollIntoView();
  };
  const openNotes = () => (other = open(`?notes${location.hash}`, "notes", "width=1100,height=700"));

  const bar = Object.assign(document.createElement("nav"), { className: "slide-bar" });
  bar.setAttribute("aria-label", "Slides");
  document.querySelector("article").append(bar);
  addButton(bar, "Back", () => go(current - 1));
  const counter = bar.appendChild(document.createElement("span"));
  counter.setAttribute("role", "status");
  addButton(bar, "Next", () => go(current + 1));
  addButton(bar, "Notes", () => page.toggle("with-notes"));
  addButton(bar, "Leave", leave);
  addButton(document.querySelector(".deck"), "Present", present);
  addButton(document.querySelector(".deck"), "Present, with notes in a second window", () => {
    present();
    openNotes();
  });

  addEventListener("message", (event) => {
    if (other && event.source === other) go(event.data, false);
  });
  addEventListener("keydown", (event) => {
    if (!page.contains("presenting") || event.ctrlKey || event.altKey || event.metaKey) return;
    // A control keeps the arrow keys. Page Up and Page Down, which a clicker sends, always turn.
    const arrows = event.target.matches("input, select") ? {} : { ArrowLeft: -1, ArrowRight: 1 };
    const step = { PageUp: -1, PageDown: 1, ...arrows }[event.key];
    if (step) go(current + step);
    else if (event.key === "n") page.toggle("with-notes");
    else if (event.key === "Escape") leave();
    else return;
    event.preventDefault();
  });
  if (isSpeaker) {
    page.add("with-notes");
    present();
  }
}
