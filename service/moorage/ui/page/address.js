// What is shown follows from the address: #at=MOMENT, with pod=KEY (and uid=UID), node=NAME or
// queue=NAME. Without a moment, the page follows the end of the log.

const NO_PANEL = { pod: "", uid: "", node: "", queue: "" };

export const wanted = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function addressWith(changes) {
  const opens = Object.keys(NO_PANEL).some((name) => name in changes);
  const kept = Object.entries({ at: "", ...wanted(), ...(opens && NO_PANEL), ...changes });
  return `#${new URLSearchParams(kept.filter(([, value]) => value))}`;
}

// Back undoes each call. Calls in a row with the same `run`, such as a drag, count as one.
export function navigate(changes, run = null) {
  const address = addressWith(changes);
  if (address !== addressWith({})) {
    history[run && history.state === run ? "replaceState" : "pushState"](run, "", address);
  }
  dispatchEvent(new Event("moved"));
}

// For another way to write what is on show.
export const correctAddress = (changes) => history.replaceState(history.state, "", addressWith(changes));

export function onMove(listener) {
  addEventListener("moved", listener);
  addEventListener("popstate", listener);
}
