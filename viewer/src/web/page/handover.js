// Hands the user what the viewer has copied or saved.

const OFFER_MS = 10000;
const offer = document.getElementById("offer");
let offerTimer;

/** @param {string} name @param {Blob} file */
function download(name, file) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** It needs a click, but no secure connection. @param {string} text */
function copyOnClick(text) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  window.addEventListener("copy", fill, { capture: true, once: true });
  document.execCommand("copy");
}

/** Some browsers copy only within a click, which is over when the text comes. @param {string} text @param {?string} tableName */
async function copy(text, tableName) {
  const isCopied = await Promise.resolve().then(() => navigator.clipboard.writeText(text)).then(() => true, () => false);
  const offerButton = (id, hidden, act) => {
    const onclick = () => {
      act();
      offer.hidden = true;
    };
    Object.assign(document.getElementById(id), { hidden, onclick });
  };
  offerButton("copy", isCopied, () => copyOnClick(text));
  offerButton("download", !tableName, () => download(tableName, new Blob([text], { type: "text/csv" })));
  offer.firstChild.textContent = isCopied ? "Copied." : "This browser copies only when you click.";
  offer.hidden = isCopied && !tableName;
  clearTimeout(offerTimer);
  offerTimer = setTimeout(() => (offer.hidden = true), OFFER_MS);
}

function handOver({ copied, table_name, downloads }) {
  if (copied !== null) copy(copied, table_name);
  downloads.forEach(([name, file]) => download(name, file));
}
