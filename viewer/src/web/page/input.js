// Sends the pointer, the keys and the size. `input.rs` reads them.

const LONGEST_SIDE = 8192;
const LONGEST_PASTE = 8000;
const MOST_NOTCHES = 100;
/** A notch of a wheel in pixels, lines and pages. */
const NOTCH = [100, 3, 1];

/** @param {HTMLElement} room */
function sizeOf(room) {
  const { width, height } = room.getBoundingClientRect();
  const density = Math.max(0.25, Math.min(devicePixelRatio, 10, LONGEST_SIDE / Math.max(width, height, 1)));
  const inPixels = (side) => Math.max(1, Math.min(Math.round(side * density), LONGEST_SIDE));
  return { pixels: [width, height].map(inPixels), density };
}

/** AltGr counts as Ctrl and Alt on Windows. @param {MouseEvent | KeyboardEvent} event */
function heldIn(event) {
  const isPlain = !event.getModifierState("AltGraph");
  return { shift: event.shiftKey, command: isPlain && (event.ctrlKey || event.metaKey), alt: isPlain && event.altKey };
}

/** These keep their meaning: the clipboard, the address bar, reloading, the tabs and the tools. @param {KeyboardEvent} event */
function isTheBrowsers(event) {
  return ["F11", "F12"].includes(event.key) || (heldIn(event).command && /^([cvxlrti1-9]|tab)$/i.test(event.key));
}

/** @param {HTMLElement} room @param {(type: string, fields?: object) => void} send */
function forwardInput(room, send) {
  const place = (event) => ({ at: [event.clientX, event.clientY], held: heldIn(event) });
  // On the window, so that a drag goes on beyond its edge.
  window.addEventListener("mousemove", (event) => send("pointer", place(event)));
  window.addEventListener("mouseup", (event) => send("button", { ...place(event), button: event.button, is_down: false }));
  room.addEventListener("mousedown", (event) => send("button", { ...place(event), button: event.button, is_down: true }));
  room.addEventListener("mouseleave", (event) => event.buttons || send("leave"));
  room.addEventListener("contextmenu", (event) => event.preventDefault());
  const turn = (event) => {
    event.preventDefault();
    const inNotches = (delta) => Math.max(-MOST_NOTCHES, Math.min(-delta / NOTCH[event.deltaMode], MOST_NOTCHES));
    send("pointer", place(event));
    send("wheel", { notches: [event.deltaX, event.deltaY].map(inNotches), held: heldIn(event) });
  };
  room.addEventListener("wheel", turn, { passive: false });

  const press = (event) => {
    if (isTheBrowsers(event) || event.target instanceof HTMLButtonElement) return;
    event.preventDefault();
    const { key, code, repeat } = event;
    const [held, is_down] = [heldIn(event), event.type === "keydown"];
    send("key", { key, code, is_down, is_repeat: repeat, held });
    if (is_down && [...key].length === 1 && !held.command) send("text", { text: key });
  };
  window.addEventListener("keydown", press);
  window.addEventListener("keyup", press);
  window.addEventListener("copy", () => send("copy"));
  window.addEventListener("cut", () => send("cut"));
  window.addEventListener("paste", (event) => {
    const text = [...event.clipboardData.getData("text/plain").slice(0, 2 * LONGEST_PASTE)].slice(0, LONGEST_PASTE);
    send("paste", { text: text.join("") });
  });
  window.addEventListener("focus", () => send("focus", { has_it: true }));
  window.addEventListener("blur", () => send("focus", { has_it: false }));

  const resize = () => send("size", sizeOf(room));
  new ResizeObserver(resize).observe(room);
  // A window that moves to another screen may keep its size.
  const watchDensity = () => {
    const changed = () => (resize(), watchDensity());
    matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", changed, { once: true });
  };
  watchDensity();
}
