// Keeps the open page up to date. The pages themselves come whole from the server.

const INTERVAL_MS = 2000;
const TIMEOUT_MS = 15000;

const main = /** @type {HTMLElement} */ (document.getElementById("main"));
const connection = /** @type {HTMLElement} */ (document.getElementById("connection"));

/** What the server last sent for each live part, by its id. */
const received = new Map(liveParts(document).map((part) => [part.id, part.innerHTML]));
let etag = "";
/** When the reader last set out for another page. They may have called that off since. */
let leftAt = 0;

/**
 * @param {Document} page
 * @returns {Element[]}
 */
function liveParts(page) {
  return [...page.querySelectorAll("[data-live]")];
}

/**
 * Gives a part new content, and keeps what the reader has focused, opened and scrolled.
 * @param {Element} part
 * @param {Element} fresh
 * @returns {void}
 */
function swap(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const before = [...part.querySelectorAll("[id]")].map((it) => ({
    id: it.id,
    isOpen: it instanceof HTMLDetailsElement && it.open,
    left: it.scrollLeft,
    top: it.matches("[data-follow]") && it.scrollTop + it.clientHeight >= it.scrollHeight - 4
      ? Number.MAX_SAFE_INTEGER
      : it.scrollTop,
  }));
  part.replaceChildren(...fresh.childNodes);
  for (const { id, isOpen, left, top } of before) {
    const now = document.getElementById(id);
    if (now instanceof HTMLDetailsElement) now.open = isOpen;
    now?.scrollTo(left, Math.min(top, now.scrollHeight));
  }
  if (focused) {
    const stops = /** @type {NodeListOf<HTMLElement>} */ (part.querySelectorAll(
      "a, button, summary, [tabindex]",
    ));
    [...stops].find((it) => nameOf(it) === nameOf(focused))?.focus({ preventScroll: true });
  }
}

/**
 * What tells an element from the others in its part.
 * @param {Element} element
 * @returns {string | null | undefined}
 */
function nameOf(element) {
  return element.id || element.getAttribute("href") || element.parentElement?.id;
}

/**
 * @param {string} text
 * @returns {void}
 */
function warn(text) {
  if (connection.textContent !== text) connection.textContent = text;
}

/**
 * @param {string} shape
 * @returns {Promise<void>}
 */
async function refresh(shape) {
  const headers = { "Furrow-Poll": shape, "If-None-Match": etag };
  const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.status === 401) return warn("You are no longer signed in. Reload the page.");
  if (response.status > 404) {
    return warn("The cluster does not answer, so this page may be out of date. It keeps trying.");
  }
  warn("");
  if (response.status === 304) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.getElementById("main")?.dataset.shape !== shape) {
    // A reload would cancel the page or the approval that is on its way.
    if (Date.now() - leftAt > TIMEOUT_MS) location.reload();
    return;
  }
  etag = response.headers.get("ETag") ?? "";
  for (const fresh of liveParts(page)) {
    const part = document.getElementById(fresh.id);
    if (part && received.get(fresh.id) !== fresh.innerHTML) {
      received.set(fresh.id, fresh.innerHTML);
      swap(part, fresh);
    }
  }
}

/** @returns {void} */
function tellTimes() {
  const words = new Intl.RelativeTimeFormat("en");
  /** @type {[Intl.RelativeTimeFormatUnit, number][]} */
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  for (const time of document.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const seconds = (moment.getTime() - Date.now()) / 1000;
    const [unit, length] = units.find(([, it]) => Math.abs(seconds) >= 2 * it) ?? ["minute", 60];
    const isNow = Math.abs(seconds) < 60;
    const text = isNow
      ? (seconds > 5 ? "in a moment" : "just now")
      : words.format(Math.round(seconds / length), unit);
    if (time.textContent !== text) time.textContent = text;
    time.title ||= moment.toString();
  }
}

/**
 * @param {string} shape
 * @returns {Promise<never>}
 */
async function follow(shape) {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
    if (document.hidden) continue;
    await refresh(shape).catch(() =>
      warn(
        "The console does not answer, so this page may be out of date. Check that it runs. This page keeps trying.",
      )
    );
    tellTimes();
  }
}

// The token of `kubectl furrow ui` must not end up in a shared link. Each change needs it, so it moves
// to a storage that only this port can read.
const address = new URL(location.href);
const token = address.searchParams.get("token");
if (token) {
  if (main.dataset.shape) localStorage.setItem("token", token);
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}
addEventListener("submit", ({ target: form }) => {
  const token = localStorage.getItem("token");
  if (token && form instanceof HTMLFormElement && form.method === "post") {
    form.action = `${new URL(form.action).pathname}?${new URLSearchParams({ token })}`;
  }
});

addEventListener("beforeunload", () => {
  leftAt = Date.now();
  warn("Loading…");
});

addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element &&
    event.target.matches("input, textarea, select");
  const search =
    /** @type {HTMLInputElement | null} */ (document.querySelector("input[type=search]"));
  if (event.key === "/" && !isTyping && search) {
    event.preventDefault();
    search.focus();
  }
});

document.querySelector("[data-unfold]")?.addEventListener("click", ({ target }) => {
  const changes = [...document.querySelectorAll("details")];
  const opens = changes.some((it) => !it.open);
  for (const change of changes) change.open = opens;
  if (target instanceof Element) target.textContent = opens ? "Close all" : "Open all";
});

for (const log of document.querySelectorAll("[data-follow]")) log.scrollTop = log.scrollHeight;
tellTimes();
if (main.dataset.shape) follow(main.dataset.shape);
