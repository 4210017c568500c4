// Keeps a page current, and adds the theme switch and the search key. Pages work without it.

const REFRESH_MS = 3000;

/** @param {string | null} theme */
function applyTheme(theme) {
  document.documentElement.style.colorScheme = theme ?? "light dark";
}

function switchTheme() {
  const isDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const current = localStorage.getItem("theme") ?? (isDark ? "dark" : "light");
  localStorage.setItem("theme", current === "dark" ? "light" : "dark");
  applyTheme(localStorage.getItem("theme"));
}

/**
 * Whether replacing the content would lose what someone is typing or selecting.
 * @param {HTMLElement} main
 * @returns {boolean}
 */
function isInUse(main) {
  /** @type {NodeListOf<HTMLInputElement>} */
  const fields = main.querySelectorAll("input:not([type=hidden]), textarea");
  const isEdited = [...fields].some((field) => field.value !== field.defaultValue || field === document.activeElement);
  return isEdited || getSelection()?.isCollapsed === false;
}

/**
 * What is open, and where the keyboard is, stay as they were.
 * @param {HTMLElement} main
 * @param {HTMLElement} fresh
 */
function replaceContent(main, fresh) {
  /** @returns {Element[]} */
  const stops = () => [...main.querySelectorAll("a, button, summary, pre")];
  const focused = stops().indexOf(document.activeElement ?? main);
  const open = [...main.querySelectorAll("details[open]")].map((details) => details.id);
  main.replaceChildren(...fresh.childNodes);
  for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  const again = stops()[focused];
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/** @param {HTMLElement} main */
async function follow(main) {
  let shown = main.innerHTML;
  for (;;) {
    await new Promise((wake) => setTimeout(wake, REFRESH_MS));
    if (document.hidden) continue;
    const text = await fetch(location.href)
      .then((answer) => answer.text())
      .catch(() => "");
    const page = new DOMParser().parseFromString(text, "text/html");
    const fresh = page.getElementById("main");
    document.getElementById("stale")?.toggleAttribute("hidden", fresh !== null);
    if (fresh && fresh.innerHTML !== shown && !isInUse(main)) {
      shown = fresh.innerHTML;
      document.title = page.title;
      replaceContent(main, fresh);
    }
  }
}

applyTheme(localStorage.getItem("theme"));

addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme")?.addEventListener("click", switchTheme);
  const log = document.querySelector("mark")?.parentElement;
  log?.scrollTo(0, (log.querySelector("mark")?.offsetTop ?? 0) - log.clientHeight / 3);
  const main = document.getElementById("main");
  if (main) follow(main);
});

addEventListener("keydown", (event) => {
  if (event.key === "/" && !document.activeElement?.matches("input, textarea")) {
    event.preventDefault();
    document.getElementById("find")?.focus();
  }
});
