// The page's only script. A form with data-passkey asks the device for a passkey before it is submitted.
"use strict";

const toBytes = (text) =>
  Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (letter) => letter.charCodeAt(0));
const toText = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

const PROBLEMS = {
  NotAllowedError: "Your device gave no passkey, so nothing was done. Try again, and confirm when it asks.",
  InvalidStateError: "This device has a passkey for you already. Go to the first screen and sign in.",
  SecurityError: "This browser does not trust the page's address or certificate. Tell your operator.",
  TypeError: "The page could not be reached, so nothing was done. Check your connection, and try again.",
};

async function askDevice(form) {
  if (!window.PublicKeyCredential) {
    throw new Error("This browser cannot use passkeys. Open the link in your device's own browser.");
  }
  const reply = await fetch(form.dataset.challenge, {
    method: "POST",
    headers: { accept: "application/json" },
    body: new URLSearchParams(new FormData(form)),
  });
  if (!reply.ok) {
    const isPlain = reply.headers.get("content-type")?.startsWith("text/plain");
    throw new Error(isPlain ? await reply.text() : "Nothing was done. Reload this screen, and try again.");
  }
  const { publicKey } = await reply.json();
  publicKey.challenge = toBytes(publicKey.challenge);
  for (const named of [publicKey.user ?? [], publicKey.allowCredentials ?? [], publicKey.excludeCredentials ?? []].flat()) {
    named.id = toBytes(named.id);
  }
  const credential = await navigator.credentials[form.dataset.passkey]({ publicKey });
  const parts = ["clientDataJSON", ...(publicKey.user ? ["attestationObject"] : ["authenticatorData", "signature"])];
  const response = Object.fromEntries(parts.map((part) => [part, toText(credential.response[part])]));
  return JSON.stringify({ id: credential.id, rawId: toText(credential.rawId), type: credential.type, response });
}

for (const form of document.querySelectorAll("form[data-passkey]")) {
  const [status, button] = [form.querySelector("[role=status]"), form.querySelector("button")];
  const say = (text, busy) => {
    status.textContent = text;
    status.className = busy ? "hint" : "note bad";
    button.setAttribute("aria-disabled", busy);
  };
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (button.getAttribute("aria-disabled") === "true") return;
    if (form.elements.token) form.elements.token.value = location.hash.slice(1);
    say("Waiting for your passkey…", true);
    try {
      form.elements.answer.value = await askDevice(form);
      say(form.dataset.working, true);
      form.submit();
    } catch (error) {
      say(PROBLEMS[error.name] ?? error.message, false);
    }
  });
  addEventListener("pageshow", (event) => event.persisted && location.reload());
}
