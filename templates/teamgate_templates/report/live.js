// Swaps in the newest page, and keeps what the reader has opened, scrolled to or selected.
let version = "";

function swap(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const kept = [...document.querySelectorAll("details[open], .scroll")].map((it) => [it.id, it.scrollLeft, it.scrollTop]);
  document.title = page.title;
  document.querySelector("main").replaceWith(page.querySelector("main"));
  for (const [id, left, top] of kept) {
    const it = document.getElementById(id);
    if (it instanceof HTMLDetailsElement) it.open = true;
    it?.scrollTo(left, top);
  }
}

async function refresh() {
  try {
    if (!document.hidden && getSelection().isCollapsed) {
      const reply = await fetch(location.search, { headers: { "If-None-Match": version } });
      if (reply.ok) {
        swap(await reply.text());
        version = reply.headers.get("ETag");
      }
      document.body.classList.toggle("lost", reply.status >= 400);
    }
  } catch {
    document.body.classList.add("lost");
  }
  setTimeout(refresh, 1000);
}

setTimeout(refresh, 1000);
