// The theme switch, questions before what cannot be undone, and a deployment's live view. Pages work without it.

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
}

/** Takes the heading, the plan and the buttons from a fresh copy of the page. */
async function refreshStanding() {
  const page = new DOMParser().parseFromString(await (await fetch(location.pathname)).text(), "text/html");
  const fresh = page.getElementById("standing");
  if (fresh) document.getElementById("standing").replaceWith(fresh);
}

async function follow(log) {
  for (let after = log.dataset.next; ; ) {
    try {
      const answer = await fetch(`${log.dataset.live}?after=${after}&wait=20`);
      if (answer.status === 401 || answer.status === 403) return location.reload();
      const { html, next, status, done } = await answer.json();
      if (next === undefined) throw new Error("no log");
      const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
      // The server has escaped it.
      log.insertAdjacentHTML("beforeend", html);
      if (isAtEnd) log.scrollTop = log.scrollHeight;
      after = next;
      if (status !== document.getElementById("standing").dataset.status) await refreshStanding();
      if (done) return;
    } catch {
      await new Promise((resume) => setTimeout(resume, 2000));
    }
  }
}

addEventListener("DOMContentLoaded", () => {
  const theme = document.getElementById("theme");
  if (theme) {
    theme.hidden = false;
    theme.addEventListener("click", switchTheme);
  }
  // On a phone the links scroll sideways.
  const current = document.querySelector("aside [aria-current]");
  if (current) current.parentElement.scrollLeft = current.offsetLeft - 100;
  const log = document.querySelector("[data-live]");
  if (log) {
    log.scrollTop = log.scrollHeight;
    follow(log);
  }
});

addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.closest("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
