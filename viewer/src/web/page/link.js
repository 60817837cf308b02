// Keeps the page connected, and shows what comes.

/** The server sends a heartbeat every 15 s. */
const LONGEST_SILENCE_MS = 40000;
const RETRY_MS = 1000;

const room = document.getElementById("room");
const canvas = room.firstChild;
const status = document.getElementById("status");
let socket;

/** @param {?string} text */
function tell(text, offersReturn = false) {
  status.hidden = text === null;
  status.firstChild.textContent = text;
  status.lastChild.hidden = !offersReturn;
}

/** @param {string} type */
function send(type, fields = {}) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type, ...fields }));
}

/** @param {Painter} painter */
function show(painter, frame) {
  painter.paint(frame);
  const { density } = sizeOf(room);
  const [width, height] = frame.pixels.map((side) => `${side / density}px`);
  Object.assign(canvas.style, { width, height });
  room.style.cursor = frame.cursor;
  document.title = frame.title;
  handOver(frame);
  tell(null);
  send("drawn");
}

/** @param {Painter} painter */
function connect(painter) {
  // The page's own address, so that a proxy's prefix stays.
  const own = (socket = new WebSocket(location.href.split("#")[0].replace(/^http/, "ws")));
  let [shown, silence] = [Promise.resolve(), undefined];
  const leave = (text, offersReturn) => {
    socket = undefined;
    own.onmessage = own.onclose = null;
    own.close();
    clearTimeout(silence);
    tell(text, offersReturn);
  };
  const retry = () => {
    if (socket !== own) return;
    leave("The connection is lost. The view comes back when the tunnel does.");
    setTimeout(() => connect(painter), RETRY_MS);
  };
  const hear = () => {
    clearTimeout(silence);
    silence = setTimeout(retry, LONGEST_SILENCE_MS);
  };
  hear();
  own.binaryType = "arraybuffer";
  own.onclose = retry;
  own.onopen = () => {
    painter.keepOnly(new Set(), new Set());
    send("size", sizeOf(room));
    send("focus", { has_it: document.hasFocus() });
  };
  own.onmessage = ({ data }) => {
    hear();
    if (data === "alive") return send("alive");
    if (data === "ended") return leave("The viewer has ended. Start it again with rankline view --web.");
    if (data === "replaced") return leave("The viewer is open in another tab.", true);
    const decoding = decodeFrame(data);
    shown = shown.then(() => decoding).then((frame) => socket === own && show(painter, frame)).catch(retry);
  };
}

const gl = canvas.getContext("webgl2", { alpha: false, antialias: false, depth: false });
if (gl) {
  const painter = new Painter(gl);
  canvas.addEventListener("webglcontextlost", () => setTimeout(() => location.reload(), RETRY_MS));
  status.lastChild.onclick = () => (tell("Connecting…"), connect(painter));
  forwardInput(room, send);
  connect(painter);
} else {
  tell("The viewer needs WebGL 2, which this browser lacks or has turned off.");
}
