document.addEventListener("change", ({ target }) => {
  for (const one of target.closest(".block").querySelectorAll("[data-choice]")) {
    one.hidden = one.dataset.choice !== target.value;
  }
});

// A chart is one stop for the Tab key, and the arrow keys move within it.
document.addEventListener("keydown", (event) => {
  if (!event.target.matches(".stop")) return;
  const stops = [...event.target.parentNode.querySelectorAll(".stop")];
  const at = stops.indexOf(event.target);
  const next = stops[{ ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: stops.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  for (const stop of stops) stop.tabIndex = stop === next ? 0 : -1;
  next.focus();
});

// Paper can't be unfolded.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open], .person)");
  for (const one of folded) one.open = true;
  addEventListener("afterprint", () => folded.forEach((one) => (one.open = false)), { once: true });
});
