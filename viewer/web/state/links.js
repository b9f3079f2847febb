// Moves between the viewer's pages. Streamlit's own ways write the path and the query as two entries in the history.
// This writes one, and Streamlit then draws it as it does after Back.
window.inview ??= (() => {
  const done = new Set();
  const draw = () => window.dispatchEvent(new PopStateEvent("popstate"));

  function open(address) {
    const url = new URL(address, location.href);
    if (url.href !== location.href) history.pushState({}, "", url);
    draw();
    document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
  }

  function replace(address) {
    history.replaceState({}, "", address);
    draw();
  }

  // An element that is drawn again runs its script again, so each order has a name and is carried out once.
  const once = (act) => (address, name) => {
    if (done.has(name)) return;
    done.add(name);
    act(address);
  };

  // The transcript changes the address without telling the server, so a menu link takes its parameters from there.
  function addressOf(link) {
    const url = new URL(link.href);
    const present = new URLSearchParams(location.search);
    for (const name of link.dataset.keeps?.split(" ") ?? []) {
      if (present.has(name)) url.searchParams.set(name, present.get(name));
    }
    return url;
  }

  document.addEventListener("click", (event) => {
    const link = event.composedPath().find((node) => node instanceof HTMLAnchorElement);
    if (link?.target !== "_self" || link.origin !== location.origin || link.hasAttribute("download")) return;
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    open(addressOf(link));
  });

  return { go: once(open), correct: once(replace) };
})();
