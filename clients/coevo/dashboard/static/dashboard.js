// The server writes all HTML, and escapes users' text. This only fetches it and moves it into the page.

const POLL_MS = 1000 * document.body.dataset.poll;
const FRAME_MS = 40;
const GONE = "The dashboard does not answer. If it was started again, open the new address that it printed.";

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const refresh = () => document.querySelector("main").dataset.refresh;

/** A page's <main> and version, or null if it still has that version. An error is thrown as its message. */
async function fetchPage(url, version) {
  const response = await fetch(url, { headers: version ? { "If-None-Match": version } : {} }).catch(() => {
    throw new Error(GONE);
  });
  if (response.status === 304) return null;
  const text = await response.text();
  const main = new DOMParser().parseFromString(text, "text/html").querySelector("main");
  if (!response.ok) throw new Error(main?.querySelector(".summary")?.textContent ?? text);
  return { main, version: response.headers.get("ETag") };
}

/** Bring a node up to date, and touch only what differs, so that ticks, focus and scrolling stay. */
function update(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node instanceof HTMLImageElement && fresh instanceof HTMLImageElement) {
    for (const { name, value } of fresh.attributes) node.setAttribute(name, value);
  } else if (node.childNodes.length === fresh.childNodes.length && node.cloneNode().isEqualNode(fresh.cloneNode())) {
    const children = [...fresh.childNodes];
    [...node.childNodes].forEach((child, place) => update(child, children[place]));
  } else {
    node.replaceWith(fresh);
  }
}

async function keepFresh() {
  const trouble = document.getElementById("trouble");
  let version = null;
  for (;;) {
    await sleep(refresh() === "filling" && trouble.hidden && !document.hidden ? 0 : POLL_MS);
    if (document.hidden) continue;
    try {
      const page = await fetchPage(location.href, version);
      trouble.hidden = true;
      if (refresh() === "waiting") return location.reload();
      if (!page) continue;
      const ticked = new Set([...document.querySelectorAll("input:checked")].map((box) => box.value));
      update(document.querySelector("main"), page.main);
      for (const box of document.querySelectorAll("[type=checkbox]")) box.checked = ticked.has(box.value);
      version = page.version;
    } catch (error) {
      trouble.textContent = `${error.message} This page keeps trying.`;
      trouble.hidden = false;
    }
  }
}

async function drawLater(place) {
  try {
    const { main } = await fetchPage(place.dataset.later);
    main.querySelector("h1").remove();
    place.replaceChildren(...main.childNodes);
    place.querySelectorAll(".film").forEach(play);
  } catch (error) {
    place.firstElementChild.textContent = error.message;
  }
  delete place.dataset.later;
}

/** Frames that are not drawn in time are skipped, so the episode keeps its pace. */
async function play(film) {
  const [image, button, slider, clock] = film.querySelectorAll("img, button, input, output");
  const frames = Number(slider.max);
  let [playing, position, shown, before] = [true, 1, 0, performance.now()];
  const setPlaying = (on) => {
    playing = on;
    button.textContent = on ? "Pause" : "Play";
  };
  button.onclick = () => {
    if (position >= frames) position = 1;
    setPlaying(!playing);
  };
  slider.oninput = () => {
    position = slider.valueAsNumber;
    setPlaying(false);
  };
  for (;;) {
    const now = performance.now();
    if (playing && !document.hidden) position += ((now - before) / 1000 / film.dataset.playing) * frames;
    before = now;
    if (position >= frames) setPlaying(false);
    const due = Math.min(Math.floor(position), frames);
    const waits = [sleep(FRAME_MS)];
    if (due !== shown) {
      slider.value = shown = due;
      clock.value = `${((film.dataset.seconds * (due - 1)) / Math.max(frames - 1, 1)).toFixed(2)} s`;
      image.src = `${film.dataset.frames}&frame=${due}`;
      waits.push(image.decode().catch(() => setPlaying(false)));
    }
    await Promise.all(waits);
  }
}

if (refresh()) keepFresh();
document.querySelectorAll("[data-later]").forEach(drawLater);
document.querySelectorAll(".film").forEach(play);
